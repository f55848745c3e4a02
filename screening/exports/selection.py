"""Which images an export covers, in chunks of whole proteins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from django.db.models import Count, QuerySet

from atlas.ingest.batches import in_batch
from atlas.models import Cohort, Target
from atlas.models.kinds import CORE, ImageKind

CHUNK_IMAGES = 5000
CHUNK_PROTEINS = 500
PROTEIN_PARENTS = ["cohort_id", "cohort", "simulated", "protein_id", "gene", "name"]
PARENTS = [*PROTEIN_PARENTS, "antibody_id", "antibody"]


@dataclass(frozen=True)
class Chunk:
    """Some proteins of one cohort. `parents` has the PARENTS of each pair of protein and antibody."""

    selection: Selection
    parents: pd.DataFrame

    def images(self, kind: ImageKind) -> QuerySet[Any]:
        return self.selection.images(kind).filter(antibody__in=self.parents["antibody_id"].unique().tolist())


@dataclass(frozen=True)
class Selection:
    """Current images that have been fetched."""

    protein_id: int | None = None
    cohort: Cohort | None = None
    batch_id: int | None = None

    def chunks(self, kinds: Sequence[ImageKind]) -> Iterator[Chunk]:
        """Leaves out proteins with no image of these kinds."""
        for cohort in [self.cohort] if self.cohort else Cohort.objects.order_by("pk"):
            targets = Target.objects.current().filter(antibody__cohort=cohort)
            if self.protein_id is not None:
                targets = targets.filter(protein=self.protein_id)
            proteins, images = [], 0
            for protein, count in sorted(self._images_by_protein(targets, kinds).items()):
                proteins.append(protein)
                images += count
                if images >= CHUNK_IMAGES or len(proteins) >= CHUNK_PROTEINS:
                    yield self._chunk(cohort, targets.filter(protein__in=proteins))
                    proteins, images = [], 0
            if proteins:
                yield self._chunk(cohort, targets.filter(protein__in=proteins))

    def images(self, kind: ImageKind) -> QuerySet[Any]:
        images = kind.objects.current().filter(analysis__isnull=False)
        return in_batch(images, self.batch_id) if self.batch_id else images

    def all_cores(self) -> QuerySet[Any]:
        cores = self.images(CORE).filter(antibody__cohort=self.cohort) if self.cohort else self.images(CORE)
        if self.protein_id is None:
            return cores
        return cores.filter(
            antibody__in=Target.objects.current().filter(protein=self.protein_id).values("antibody")
        )

    def _images_by_protein(self, targets: QuerySet[Target], kinds: Sequence[ImageKind]) -> Counter[int]:
        pairs = list(targets.values_list("protein", "antibody"))
        by_antibody: Counter[int] = Counter()
        for kind in kinds:
            images = self.images(kind)
            # For many antibodies, one pass over all images is far quicker than a join.
            if len(pairs) <= CHUNK_PROTEINS:
                images = images.filter(antibody__in=[antibody for _, antibody in pairs])
            by_antibody.update(dict(images.values_list("antibody").annotate(Count("pk"))))
        by_protein: Counter[int] = Counter()
        for protein, antibody in pairs:
            by_protein[protein] += by_antibody[antibody]
        return +by_protein

    def _chunk(self, cohort: Cohort, targets: QuerySet[Target]) -> Chunk:
        rows = [
            (
                *(cohort.pk, cohort.name, cohort.simulated),
                *(target.protein_id, target.protein.gene, target.protein.name),
                *(target.antibody_id, target.antibody.name),
            )
            for target in targets.select_related("protein", "antibody").order_by("protein", "antibody")
        ]
        return Chunk(self, pd.DataFrame(rows, columns=PARENTS))
