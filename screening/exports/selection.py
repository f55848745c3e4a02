"""Which images an export covers, in chunks of whole proteins."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from django.db.models import Count, QuerySet

from atlas.ingest.batch_images import in_batch
from atlas.models import Cohort, Field, Target, TissueImage

CHUNK_IMAGES = 5000
CHUNK_PROTEINS = 500
PARENTS = ["cohort_id", "cohort", "simulated", "protein_id", "gene", "name", "antibody_id", "antibody"]


@dataclass(frozen=True)
class Chunk:
    """Some proteins of one cohort. `parents` has the PARENTS of each pair of protein and antibody."""

    targets: QuerySet[Target]
    parents: pd.DataFrame
    cores: QuerySet[TissueImage]
    fields: QuerySet[Field]


@dataclass(frozen=True)
class Selection:
    """Current images whose pixels are here."""

    protein_id: int | None = None
    cohort: Cohort | None = None
    batch_id: int | None = None

    def chunks(self, *models: type[Field | TissueImage]) -> Iterator[Chunk]:
        """Of the proteins that have images of these kinds."""
        for cohort in [self.cohort] if self.cohort else Cohort.objects.order_by("pk"):
            targets = Target.objects.current().filter(antibody__cohort=cohort)
            if self.protein_id is not None:
                targets = targets.filter(protein=self.protein_id)
            proteins, images = [], 0
            for protein, count in sorted(self._images_by_protein(targets, models).items()):
                proteins.append(protein)
                images += count
                if images >= CHUNK_IMAGES or len(proteins) >= CHUNK_PROTEINS:
                    yield self._chunk(cohort, targets.filter(protein__in=proteins))
                    proteins, images = [], 0
            if proteins:
                yield self._chunk(cohort, targets.filter(protein__in=proteins))

    def _images(self, model: Any) -> QuerySet[Any]:
        images = model.objects.current().filter(analysis__isnull=False)
        return in_batch(images, self.batch_id) if self.batch_id else images

    def _images_by_protein(self, targets: QuerySet[Target], models: tuple[Any, ...]) -> Counter[int]:
        pairs = list(targets.values_list("protein", "antibody"))
        by_antibody: Counter[int] = Counter()
        for model in models:
            images = self._images(model)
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
        parents = pd.DataFrame(rows, columns=PARENTS)
        antibodies = parents["antibody_id"].unique().tolist()
        cores, fields = (
            self._images(model).filter(antibody__in=antibodies) for model in (TissueImage, Field)
        )
        return Chunk(targets, parents, cores, fields)
