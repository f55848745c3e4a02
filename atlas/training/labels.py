"""Training labels of stored images. A curator's review comes first, then a sheet, then the Atlas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from atlas.catalog.vocabulary import RARE_LOCATIONS
from atlas.models import Annotation, AnyImage, Field, GeneSummary, Review, Target, Task, TissueImage
from atlas.models.analysis import EXCLUDED
from atlas.models.kinds import FIELD
from atlas.review.labels import labels_of_cores, locations_of_fields
from atlas.storage.database import ROWS_AT_ONCE
from atlas.training.request import TrainingRequest
from imaging.quality import QualityFlag
from imaging.vocabulary import ATLAS_LOCATIONS_BY_PATTERN, LEVELS, PATTERNS, TISSUE_LOCATIONS, pattern_of

NINE_CLASSES = tuple(pattern for pattern in PATTERNS if pattern != "cytosol")
LOCATIONS = (*(name for names in ATLAS_LOCATIONS_BY_PATTERN.values() for name in names), *RARE_LOCATIONS)
_FIELD_CLASSES = {"patterns": PATTERNS, "nine": NINE_CLASSES, "locations": LOCATIONS}
# A pattern that has one location is that location.
_SOLE_LOCATION = {
    pattern: names[0] for pattern, names in ATLAS_LOCATIONS_BY_PATTERN.items() if len(names) == 1
}
PAPER_TISSUE, PAPER_CELL_TYPE = "colon", "glandular cells"
_OUTSIDE = "outside the paper's selection"


@dataclass(frozen=True)
class Label:
    """An image's classes, or the `reason` it has none. `unmapped` are its locations without a class."""

    classes: frozenset[str] = frozenset()
    source: str = ""
    reason: str = ""
    unmapped: Sequence[str] = ()


def classes_of(request: TrainingRequest) -> tuple[str, ...]:
    if request.kind is FIELD:
        return _FIELD_CLASSES[request.classes]
    if request.task == Task.TISSUE_LEVEL:
        return LEVELS if request.classes == "four" else LEVELS[1:]
    return TISSUE_LOCATIONS


def is_multi_label(request: TrainingRequest) -> bool:
    return request.kind is FIELD and request.classes != "nine"


def prefer_real(images: QuerySet[Any]) -> QuerySet[Any]:
    """The real images, or the simulated ones if there are no others."""
    real = images.filter(antibody__cohort__simulated=False)
    return real if real.exists() else images


def labelled(images: QuerySet[Any], request: TrainingRequest) -> Iterator[tuple[AnyImage, Label]]:
    labels_of, extra = (_field_labels, []) if request.kind is FIELD else (_core_labels, ["tissue"])
    related = ["antibody__cohort", "analysis", "review", *extra]
    images, last = images.select_related(*related).defer("analysis__measurements").order_by("pk"), 0
    while chunk := list(images.filter(pk__gt=last)[:ROWS_AT_ONCE]):
        last = chunk[-1].pk
        for image, label in zip(chunk, labels_of(chunk, request), strict=True):
            excluded = image.review and image.review.decision == Review.Decision.EXCLUDE
            yield image, Label(reason=EXCLUDED) if excluded else label


def field_label(locations: Sequence[str], request: TrainingRequest, *, source: str = "") -> Label:
    if not locations:
        return Label(reason="no label")
    if request.classes == "locations":
        named = frozenset(_SOLE_LOCATION.get(name, name) for name in locations)
        # In the Atlas "nucleus" is an old location, but from a curator it is the whole pattern.
        if named & {*PATTERNS} - {*LOCATIONS} or (source == "reviews" and "nucleus" in named):
            return Label(reason="labelled with a pattern that has several locations")
        placed, unmapped = named & {*LOCATIONS}, sorted(named - {*LOCATIONS})
    else:
        placed = frozenset(filter(None, map(pattern_of, locations)))
        unmapped = [name for name in locations if not pattern_of(name)]
    if request.classes == "nine":
        if len(placed) + len(unmapped) > 1:
            return Label(reason="more than one pattern", unmapped=unmapped)
        if placed == {"cytosol"}:
            placed, unmapped = frozenset(), ["cytosol"]
    return Label(placed, source, "" if placed else "no location that has a class", unmapped)


def _source(image: AnyImage) -> str:
    return "the Atlas" if image.url else "sheets"


def _field_labels(fields: Sequence[Field], request: TrainingRequest) -> Iterator[Label]:
    given = locations_of_fields(fields)
    for image in fields:
        weak = image.analysis and QualityFlag.WEAK_PROTEIN in image.analysis.flags.split(";")
        if request.preset == "paper" and (weak or not image.url):
            yield Label(reason=_OUTSIDE)
        elif image.review and image.review.locations:
            yield field_label(image.review.locations, request, source="reviews")
        else:
            yield field_label(given[image.pk], request, source=_source(image))


def _core_labels(cores: Sequence[TissueImage], request: TrainingRequest) -> Iterator[Label]:
    given, axis = labels_of_cores(cores), "level" if request.task == Task.TISSUE_LEVEL else "location"
    published = request.preset == "paper"
    gene_levels = _gene_levels(cores) if published and axis == "level" else {}
    for core in cores:
        review, grades = core.review, given[core.pk]
        if published and not _in_paper_selection(core, grades):
            yield Label(reason=_OUTSIDE)
        elif review and (getattr(review, axis) or review.level == LEVELS[0]):
            yield _core_label({getattr(review, axis)}, request, "reviews")
        elif core.antibody_id in gene_levels:
            yield _core_label({gene_levels[core.antibody_id]}, request, "the Atlas")
        else:
            # The Atlas gives a location even to a trace of stain that it grades as not detected.
            shown = [grade for grade in grades if axis == "level" or grade.level != LEVELS[0]]
            yield _core_label({getattr(grade, axis) for grade in shown}, request, _source(core))


def _core_label(terms: set[str], request: TrainingRequest, source: str) -> Label:
    terms = terms & {*LEVELS, *TISSUE_LOCATIONS}
    if len(terms) != 1:
        return Label(reason="its cell types have different labels" if terms else "no label")
    if not terms <= {*classes_of(request)}:
        return Label(reason="not detected, which three levels leave out")
    return Label(frozenset(terms), source)


def _in_paper_selection(core: TissueImage, grades: Sequence[Annotation]) -> bool:
    stained = any(
        grade.intensity in ("moderate", "strong") and grade.quantity in ("75%-25%", ">75%")
        for grade in grades
    )
    return stained and core.tissue.name == PAPER_TISSUE and not core.tissue.is_cancer


def _gene_levels(cores: Sequence[TissueImage]) -> dict[int, str]:
    """By antibody: its gene's curated level in colon. No antibody in the paper's selection grades as low."""
    targets = Target.objects.current().filter(antibody__in={core.antibody_id for core in cores})
    summaries = GeneSummary.objects.current().filter(
        kind=GeneSummary.Kind.NORMAL, from_table=True, protein__in=targets.values("protein")
    )
    levels = {
        protein: labels.get(PAPER_TISSUE, {}).get(PAPER_CELL_TYPE)
        for protein, labels in summaries.order_by("release_rank").values_list("protein", "labels")
    }
    pairs = targets.values_list("antibody", "protein")
    return {antibody: levels[protein] for antibody, protein in pairs if levels.get(protein)}
