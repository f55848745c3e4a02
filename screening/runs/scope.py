"""Which stored cores a screen is about."""

from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from atlas.catalog.genes import find_protein
from atlas.catalog.pairs import Pair, find_pair
from atlas.models import Protein, Target, TissueImage
from screening.models import Screen


@dataclass(frozen=True)
class Scope:
    """The cores of a screen's two arms. For the Atlas, only antibodies with a fetched core are included.

    `outside` counts the cohort's other cores by reason. `watched` is None for a gene that is not stored.
    """

    targets: QuerySet[Target]
    cores: QuerySet[TissueImage]
    outside: dict[str, int]
    watched: dict[str, Protein | None]
    pair: Pair


def find_scope(screen: Screen) -> Scope:
    pair = find_pair(screen.cancer, normals=screen.normals)
    tissues = pair.core_tissues(in_own_study=not screen.cohort.is_atlas)
    proteins = {gene: find_protein(gene) for gene in screen.genes}
    targets = Target.objects.current().filter(antibody__cohort=screen.cohort_id)
    if screen.genes:
        targets = targets.filter(protein__in=[protein for protein in proteins.values() if protein])
    listed = TissueImage.objects.current().filter(antibody__in=targets.values("antibody"))
    in_pair = listed.filter(tissue__in=tissues)
    of_subtype = (
        Q(tissue__is_cancer=False) | Q(histology__icontains=screen.subtype) if screen.subtype else Q()
    )
    fetched = Q(antibody__in=in_pair.filter(blob__isnull=False).values("antibody"))

    elsewhere = listed.exclude(tissue__in=tissues).filter(blob__isnull=False).values_list("tissue__name")
    outside = {
        f"not part of this comparison: {name}": cores for name, cores in elsewhere.annotate(Count("pk"))
    }
    if screen.subtype:
        outside[f"a subtype other than {screen.subtype}"] = (
            in_pair.filter(fetched).exclude(of_subtype).count()
        )
    if screen.cohort.is_atlas:
        outside["of antibodies whose images are not fetched"] = in_pair.exclude(fetched).count()
        in_pair = in_pair.filter(fetched)
    return Scope(
        targets=targets,
        cores=in_pair.filter(of_subtype),
        outside={reason: cores for reason, cores in sorted(outside.items()) if cores},
        watched=proteins,
        pair=pair,
    )
