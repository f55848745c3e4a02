"""What the viewer's page needs of one image."""

from typing import Any

from atlas.catalog.tissues import without_number
from atlas.models import Protein, Target, TissueImage
from atlas.pages.access import Request
from atlas.pages.decisions import shown_labels
from atlas.pages.image_cards import Image, ImageCard, cards_of, images_of, kind_of, pictures_url
from atlas.pages.listing import whole_number
from atlas.pages.protein_images import cores_of, tissue_groups
from atlas.pages.review_forms import COMMON_EXCLUSIONS, LABELS_FORMS, starting_labels
from atlas.review.decisions import changes_to
from atlas.review.labels import compared_cell_types
from imaging.tissue.score import level_from_grades
from imaging.vocabulary import INTENSITIES, LEVELS, PATTERNS, QUANTITIES, TISSUE_LOCATIONS

NEIGHBOURS_PER_ARM = 12
HISTORY = 20


def stage(image: Image) -> dict[str, Any]:
    """The data attributes of one viewer."""
    analysis = image.analysis
    return {
        "kind": kind_of(image),
        "image": image,
        "pictures": pictures_url(image),
        "pixel_size": analysis and analysis.pixel_size,
        "estimated": analysis and not analysis.given_pixel_size and analysis.pixel_size_source != "metadata",
    }


def grading_context(image: Image, initial: dict[str, Any]) -> dict[str, Any]:
    """For the form in which labels are given."""
    cell_types: list[str] = []
    if isinstance(image, TissueImage):
        compared = compared_cell_types()[without_number(image.tissue.name)]
        cell_types = ["tumor cells"] if image.tissue.is_cancer else sorted(compared)
    return {
        "labels_form": LABELS_FORMS[kind_of(image)](
            initial={"cell_type": cell_types[0] if len(cell_types) == 1 else ""} | initial
        ),
        "cell_types": cell_types,
        "level_table": {i: {q: level_from_grades(i, q) for q in QUANTITIES} for i in INTENSITIES},
    }


def image_context(card: ImageCard, request: Request) -> dict[str, Any]:
    image = card.image
    history = list(changes_to(image).select_related("author")[:HISTORY])
    targets = Target.objects.current().filter(antibody=image.antibody_id)
    context = {
        "card": card,
        "image": image,
        "stage": stage(image),
        "withdrawn": not images_of(card.kind).current().filter(pk=image.pk).exists(),
        "proteins": Protein.objects.filter(pk__in=targets.values("protein")).order_by("folded_name"),
        "history": history,
        "seen": history[0].pk if history else "",
        "shown": shown_labels(card),
        "exclusions": COMMON_EXCLUSIONS[card.kind],
        "levels": LEVELS,
        "tissue_locations": TISSUE_LOCATIONS,
        "patterns": PATTERNS,
        **grading_context(image, starting_labels(card)),
    }
    if isinstance(image, TissueImage):
        context |= _neighbours(image, whole_number(request.GET.get("beside")))
    return context


def _neighbours(core: TissueImage, beside: int | None) -> dict[str, Any]:
    """The antibody's other cores in the same comparison, and the one that is shown beside this."""
    group = next((one for one in tissue_groups([core.antibody]) if core.tissue in one.tissues), None)
    others = (cores_of(group, [core.antibody]) if group else images_of("core").none()).exclude(analysis=None)
    arms = {
        condition: [
            {"core": other, "pictures": pictures_url(other)}
            for other in others.filter(tissue__is_cancer=condition == "cancer").exclude(pk=core.pk)[
                :NEIGHBOURS_PER_ARM
            ]
        ]
        for condition in (("normal", "cancer") if core.tissue.is_cancer else ("cancer", "normal"))
    }
    partner = others.filter(pk=beside).first() if beside else None
    return {
        "neighbours": {condition: cores for condition, cores in arms.items() if cores},
        "counterpart": next(iter(next(iter(arms.values()))), None),
        "partner": partner and cards_of([partner])[0],
        "partner_stage": partner and stage(partner),
    }
