"""Which of a gene's images a request asks for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from atlas.catalog.pairs import Pair, find_pair
from atlas.ingest.batches import Outcome
from atlas.ingest.hpa.antibodies import image_key
from atlas.ingest.hpa.xml import GeneEntry, TissueAssay
from atlas.models import BatchItem, Cohort, Field, Target, TissueImage
from atlas.sync.request import SyncRequest


@dataclass(frozen=True)
class Listed:
    """An image, whether or not it has a row yet."""

    is_field: bool
    antibody: str
    key: str


class Selection:
    def __init__(self, request: SyncRequest) -> None:
        self._cores = request.images in ("all", "tissue")
        self._fields = request.images in ("all", "fields")
        self._pair: Pair | None = (
            find_pair(request.cancer, normals=request.normals) if request.cancer else None
        )

    def stored(self, ensembl_ids: Collection[str]) -> list[Field | TissueImage]:
        """The rows in effect. Those that failed before come last, so that they cannot hold up the rest."""
        targets = Target.objects.current().filter(antibody__cohort__name=Cohort.ATLAS_NAME)
        antibodies = targets.filter(protein__ensembl_id__in=ensembl_ids).values("antibody")
        cores = TissueImage.objects.current().filter(antibody__in=antibodies)
        if self._pair:
            cores = cores.filter(tissue__in=self._pair.core_tissues())
        fields = Field.objects.current().filter(antibody__in=antibodies)
        images: list[Field | TissueImage] = []
        for rows, name, is_asked in ((cores, "core", self._cores), (fields, "field", self._fields)):
            if is_asked:
                failures = BatchItem.objects.filter(outcome=Outcome.FAILED, **{name: OuterRef("pk")})
                images += rows.select_related("antibody").order_by(Exists(failures), "pk")
        return images

    def listed(self, entry: GeneEntry) -> Iterator[tuple[Listed, str]]:
        """What `stored` would give once the entry is loaded, with each image's URL."""
        for antibody in entry.antibodies:
            for assay in filter(self._takes, antibody.tissues):
                for url in (url for donor in assay.donors for url in donor.cores):
                    yield Listed(False, antibody.name, image_key(url)), url
            for url in (url for assay in antibody.cell_lines for url in assay.urls if self._fields):
                yield Listed(True, antibody.name, image_key(url)), url

    def _takes(self, assay: TissueAssay) -> bool:
        return self._cores and (
            self._pair is None or self._pair.takes(assay.tissue, is_cancer=assay.is_cancer)
        )
