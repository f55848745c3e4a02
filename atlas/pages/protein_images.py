"""A protein's images, arranged for its page: fields by cell line, and cores by antibody and patient."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.db.models import Count, QuerySet

from atlas.analysis.patterns import patterns_by_cell_line
from atlas.catalog.pairs import pair_of
from atlas.files.tables.values import cell_line_key
from atlas.models import Antibody, Cohort, GeneSummary, Protein, Tissue, TissueImage
from atlas.models.kinds import CORE
from atlas.pages.images import ImageCard, images_of
from imaging.fluorescence.pattern_calls import patterns_that_differ
from imaging.vocabulary import LEVELS, PATTERNS


@dataclass(frozen=True)
class TissueGroup:
    """A cohort's cancer with its normal tissues, or a normal tissue alone. `cores` counts fetched cores."""

    cohort: Cohort
    name: str
    tissues: list[Tissue]
    cores: int

    @property
    def key(self) -> str:
        return f"{self.cohort.pk}-{self.tissues[0].pk}"


def tissue_groups(antibodies: list[Antibody]) -> list[TissueGroup]:
    """Cancers first, and among them those with most images."""
    cohorts = {antibody.cohort_id: antibody.cohort for antibody in antibodies}
    listed = TissueImage.objects.current().filter(antibody__in=antibodies)
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for cohort, tissue, fetched in listed.values_list("antibody__cohort", "tissue").annotate(Count("blob")):
        counts[cohort][tissue] = fetched
    tissues = Tissue.objects.in_bulk({tissue for of_cohort in counts.values() for tissue in of_cohort})
    groups = []
    for cohort, fetched in counts.items():
        normals = [tissues[pk] for pk in fetched if not tissues[pk].is_cancer]
        cancers = [tissues[pk] for pk in fetched if tissues[pk].is_cancer]
        arms = [[cancer, *_compared_with(cancer, normals, cohorts[cohort])] for cancer in cancers]
        arms += [[normal] for normal in normals if not any(normal in members for members in arms)]
        groups += [
            TissueGroup(cohorts[cohort], members[0].name, members, sum(fetched[one.pk] for one in members))
            for members in arms
        ]
    return sorted(groups, key=lambda g: (not g.cores, not g.tissues[0].is_cancer, -g.cores, g.name, g.key))


def _compared_with(cancer: Tissue, normals: list[Tissue], cohort: Cohort) -> list[Tissue]:
    pair = pair_of(cancer)
    return [normal for normal in normals if pair.compares(normal.name, in_own_study=not cohort.is_atlas)]


def cores_of(group: TissueGroup, antibodies: list[Antibody]) -> QuerySet[TissueImage]:
    own = [antibody for antibody in antibodies if antibody.cohort_id == group.cohort.pk]
    cores = images_of(CORE).current().filter(antibody__in=own, tissue__in=group.tissues)
    return cores.order_by("antibody__name", "antibody", "patient__folded_name", "tissue", "pk")


def by_antibody(cards: list[ImageCard]) -> list[dict[str, Any]]:
    """For each antibody, each arm's patients with their cores. The cards are ordered as by `cores_of`."""
    panels = []
    for antibody, its_cards in groupby(cards, lambda card: card.image.antibody):
        arms: dict[str, list[list[ImageCard]]] = {"normal": [], "cancer": []}
        for (_, tissue), cores in groupby(its_cards, _patient_and_tissue):
            arms[tissue.condition].append(list(cores))
        panels.append({"antibody": antibody, "arms": arms})
    return panels


def _patient_and_tissue(card: Any) -> tuple[int, Tissue]:
    return card.image.patient_id, card.image.tissue


def by_cell_line(protein: Protein, cards: list[ImageCard]) -> dict[str, Any]:
    """Each cell line's call from all its fields, with those of its fields that are among the cards."""
    calls = {
        cell_line_key(line.cell_line): line
        for line in patterns_by_cell_line([protein.pk]).get(protein.pk, ())
    }
    grouped = defaultdict(list)
    for card in cards:
        grouped[cell_line_key(getattr(card.image, "cell_line", ""))].append(card)
    return {
        "differing": patterns_that_differ({key: line.call for key, line in calls.items()}),
        "lines": [
            {
                "cards": [card for card in members if card.pictures],
                "unfetched": sum(not card.pictures for card in members),
                "name": getattr(members[0].image, "cell_line", ""),
                "locations": _locations_by_source(members),
                "combined": (line := calls.get(key)),
                "probabilities": line and dict(zip(PATTERNS, line.call.probabilities.tolist(), strict=True)),
            }
            for key, members in sorted(grouped.items())
        ],
    }


def _locations_by_source(cards: list[ImageCard]) -> list[tuple[str, list[str]]]:
    given = sorted({(card.source, name) for card in cards for name in card.locations})
    return [(source, [name for _, name in pairs]) for source, pairs in groupby(given, lambda pair: pair[0])]


def atlas_overview(protein: Protein) -> dict[str, Any]:
    """The newest release's patients at each level, for each cancer, beside its normal tissue's levels."""
    summaries = protein.summaries.current().order_by("release_rank", "from_table", "pk")
    newest = {summary.kind: summary for summary in summaries}
    cancers, normals = newest.get(GeneSummary.Kind.CANCER), newest.get(GeneSummary.Kind.NORMAL)
    if cancers is None:
        return {}
    stored = {tissue.name: tissue for tissue in Tissue.objects.filter(is_cancer=True)}
    rows = []
    for cancer, patients in sorted(cancers.labels.items()):
        pair = pair_of(stored.get(cancer) or Tissue(name=cancer, is_cancer=True))
        levels = {
            level
            for tissue, by_type in (normals.labels if normals else {}).items()
            if (wanted := pair.cell_types_of(tissue)) is not None
            for cell_type, level in by_type.items()
            if not wanted or cell_type in wanted
        }
        if total := sum(patients):
            parts = [
                {"level": level, "patients": count, "start": sum(patients[:place])}
                for place, (level, count) in enumerate(zip(LEVELS, patients, strict=True))
            ]
            normal = [level for level in LEVELS if level in levels]
            rows.append({"cancer": cancer, "patients": total, "parts": parts, "normal": normal})
    return {"release": cancers.release, "rows": rows}
