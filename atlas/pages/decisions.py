"""A curator's decisions on an image, the blind second read, and the agreement between readers."""

import json
from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from atlas.catalog.tissues import without_number
from atlas.catalog.vocabulary import RARE_LOCATIONS
from atlas.errors import ConflictError, InputError
from atlas.models import AnyImage, Review, Role, TissueImage
from atlas.models.kinds import CORE, FIELD, KINDS, ImageKind, kind_of
from atlas.pages.base import Request, action, cleaned, go_back, go_to, page
from atlas.pages.images import ImageCard, cards_of, find_image, pictures_url, viewer_context
from atlas.review import decisions
from atlas.review.labels import compared_cell_types
from atlas.review.second_reads import LATEST_READS, awaiting_second_read, compare_readers
from imaging.tissue.score import level_from_grades
from imaging.vocabulary import ATLAS_LOCATIONS_BY_PATTERN, INTENSITIES, PATTERNS, QUANTITIES, pattern_of

FINER_LOCATIONS = (
    *(
        name
        for names in ATLAS_LOCATIONS_BY_PATTERN.values()
        for name in names
        if len(names) > 1 and name not in PATTERNS
    ),
    *RARE_LOCATIONS,
)
COMMON_EXCLUSIONS = {
    CORE: ("No tumour cells", "Wrong tissue", "Folded or torn", "Out of focus", "Unspecific staining"),
    FIELD: ("Out of focus", "Too few cells", "No specific staining", "Artefact", "Wrong outlines"),
}
# The session key of the decision that the next page offers to undo.
LAST_DECISION = "last_decision"


class SeenForm(forms.Form):
    """`seen` is the image's latest review when its page was rendered."""

    seen = forms.IntegerField(required=False)


class AcceptForm(SeenForm):
    shown = forms.CharField(required=False)


class ExclusionForm(SeenForm):
    reason = forms.CharField(max_length=decisions.MAX_REASON_LENGTH, required=False)


class RegionForm(SeenForm):
    outlines = forms.JSONField(required=False)

    def full_clean(self) -> None:
        try:
            super().full_clean()
        except RecursionError as error:
            raise InputError("The outlines are not a list of polygons") from error


class LabelsForm(ExclusionForm):
    def labels(self) -> decisions.Labels:
        given = {name: value for name, value in self.cleaned_data.items() if name not in ("seen", "reason")}
        return decisions.Labels(**given)


def _radios(names: Iterable[str]) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[(name, name.capitalize()) for name in names], widget=forms.RadioSelect)


class CoreLabelsForm(LabelsForm):
    intensity = _radios(INTENSITIES)
    quantity = _radios(QUANTITIES)
    location = _radios(("cytoplasmic", "both", "nuclear", "none"))
    cell_type = forms.CharField(
        max_length=100, required=False, widget=forms.TextInput({"list": "cell-types"})
    )


class FieldLabelsForm(LabelsForm):
    locations = forms.MultipleChoiceField(choices=[(name, name) for name in (*PATTERNS, *FINER_LOCATIONS)])

    def patterns(self) -> list[dict[str, Any]]:
        ticked = self.initial.get("locations", ())
        return [
            {"pattern": pattern, "key": number % 10, "ticked": pattern in ticked}
            for number, pattern in enumerate(PATTERNS, 1)
        ]

    def finer(self) -> list[tuple[str, bool]]:
        return [(name, name in self.initial.get("locations", ())) for name in FINER_LOCATIONS]

    def has_finer(self) -> bool:
        return any(ticked for _, ticked in self.finer())


LABELS_FORMS: dict[ImageKind, type[LabelsForm]] = {CORE: CoreLabelsForm, FIELD: FieldLabelsForm}


def initial_labels(card: ImageCard) -> dict[str, Any]:
    """A correction starts from the current decision, or else from the prediction."""
    review, analysis = card.image.review, card.image.analysis
    if card.kind is FIELD:
        names = (review and review.locations) or (card.pattern.label.split(";") if card.pattern else [])
        return {"locations": [name if name in FINER_LOCATIONS else pattern_of(name) for name in names]}
    if review and review.intensity:
        grades = {name: getattr(review, name) for name in ("intensity", "quantity", "cell_type")}
        return grades | {"location": review.location or "none"}
    measured = analysis.measurements if analysis else {}
    return {
        "intensity": measured.get("intensity"),
        "quantity": measured.get("quantity"),
        "location": (card.location and card.location.label) or "none",
    }


def grading_context(image: AnyImage, initial: dict[str, Any]) -> dict[str, Any]:
    """The context of the form in which a curator grades an image."""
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


def shown_labels(card: ImageCard) -> str:
    """The predictions on the page. Accepting fails if they have changed since it was rendered."""
    return json.dumps(sorted((task, prediction.label) for task, prediction in card.predictions.items()))


@action(Role.CURATOR)
def accept(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    image, values = find_image(kind, pk), cleaned(AcceptForm(request.POST))
    if values["shown"] != shown_labels(cards_of([image])[0]):
        raise ConflictError(f"The prediction for {image} has changed since you opened it. Look again")
    return _offer_undo(request, decisions.accept(image, author=request.user, seen=values["seen"]))


@action(Role.CURATOR)
def correct(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    image, form = find_image(kind, pk), LABELS_FORMS[kind](request.POST)
    values = cleaned(form)
    review = decisions.correct(
        image, form.labels(), author=request.user, seen=values["seen"], reason=values["reason"]
    )
    return _offer_undo(request, review)


@action(Role.CURATOR)
def exclude(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    image, values = find_image(kind, pk), cleaned(ExclusionForm(request.POST))
    return _offer_undo(request, decisions.exclude(image, author=request.user, **values))


@action(Role.CURATOR)
def undo(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    image = find_image(kind, pk)
    decisions.undo(image, author=request.user, **cleaned(SeenForm(request.POST)))
    messages.success(request, f"The last decision on {image} is undone.")
    return _next_page(request)


@action(Role.CURATOR)
def draw_region(request: Request, pk: int) -> HttpResponse:
    core, values = find_image(CORE, pk), cleaned(RegionForm(request.POST))
    assert isinstance(core, TissueImage)
    region = decisions.region_geojson(core, values["outlines"]) if values["outlines"] else None
    decisions.draw_region(core, region, author=request.user, seen=values["seen"])
    messages.success(
        request, f"The core is scored again {'within your outline' if region else 'as a whole'}."
    )
    return go_back(request)


@action(Role.CURATOR)
def second_read(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    image, form = find_image(kind, pk), LABELS_FORMS[kind](request.POST)
    cleaned(form)
    decisions.second_read(image, form.labels(), author=request.user)
    return _next_page(request)


def _offer_undo(request: Request, review: Review) -> HttpResponse:
    """Goes to the next page, which offers to undo the decision and return here."""
    request.session[LAST_DECISION] = {
        "kind": kind_of(review.image).name,
        "image": review.image.pk,
        "name": review.image.name,
        "review": review.pk,
        "decision": review.get_decision_display(),
        "page": request.headers.get("Referer", ""),
    }
    return _next_page(request)


def _next_page(request: Request) -> HttpResponse:
    return go_to(request, request.POST["next"]) if request.POST.get("next") else go_back(request)


@page(Role.CURATOR)
def blind_read(request: Request, kind: ImageKind) -> HttpResponse:
    """The page has no name of the image or its protein, and no label or prediction."""
    waiting = list(awaiting_second_read(request.user, kind).values_list("pk", flat=True)[:2])
    if not waiting:
        messages.success(request, f"No {kind} that another curator has graded is left for you to read.")
        return redirect("agreement")
    image, *following = (find_image(kind, pk) for pk in waiting)
    context = {"kind": kind, "image": image, "stage": viewer_context(image), **grading_context(image, {})}
    return render(
        request, "review/blind.html", context | {"next_pictures": following and pictures_url(following[0])}
    )


@page()
def agreement(request: Request) -> HttpResponse:
    waiting = {kind: awaiting_second_read(request.user, kind).count() for kind in KINDS}
    context = {"comparisons": compare_readers(), "waiting": waiting, "latest_reads": LATEST_READS}
    return render(request, "review/agreement.html", context)
