"""Takes a curator's decisions on an image."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpResponse

from atlas.errors import ConflictError, InputError
from atlas.models import Review, Role, TissueImage
from atlas.pages.access import Request, action, cleaned, go_back, go_to
from atlas.pages.image_cards import ImageCard, cards_of, find_image, kind_of
from atlas.pages.review_forms import LABELS_FORMS, AcceptForm, ExclusionForm, SeenForm
from atlas.review import decisions
from atlas.review.regions import region_geojson

LAST_DECISION = "last_decision"


class RegionForm(SeenForm):
    outlines = forms.JSONField(required=False)

    def full_clean(self) -> None:
        try:
            super().full_clean()
        except RecursionError as error:
            raise InputError("The outlines are not a list of polygons") from error


def shown_labels(card: ImageCard) -> str:
    """What a curator accepts, so that a prediction which changed behind the page is not accepted unseen."""
    return json.dumps(sorted((task, prediction.label) for task, prediction in card.predictions.items()))


@action(Role.CURATOR)
def accept(request: Request, kind: str, pk: int) -> HttpResponse:
    image, values = find_image(kind, pk), cleaned(AcceptForm(request.POST))
    if values["shown"] != shown_labels(cards_of([image])[0]):
        raise ConflictError(f"The prediction for {image} has changed since you opened it. Look again")
    return _move_on(request, decisions.accept(image, author=request.user, seen=values["seen"]))


@action(Role.CURATOR)
def correct(request: Request, kind: str, pk: int) -> HttpResponse:
    image, form = find_image(kind, pk), LABELS_FORMS[kind](request.POST)
    values = cleaned(form)
    review = decisions.correct(
        image, form.labels(), author=request.user, seen=values["seen"], reason=values["reason"]
    )
    return _move_on(request, review)


@action(Role.CURATOR)
def exclude(request: Request, kind: str, pk: int) -> HttpResponse:
    image, values = find_image(kind, pk), cleaned(ExclusionForm(request.POST))
    return _move_on(request, decisions.exclude(image, author=request.user, **values))


@action(Role.CURATOR)
def undo(request: Request, kind: str, pk: int) -> HttpResponse:
    image = find_image(kind, pk)
    decisions.undo(image, author=request.user, **cleaned(SeenForm(request.POST)))
    messages.success(request, f"The last decision on {image} is undone.")
    return _next_page(request)


@action(Role.CURATOR)
def draw_region(request: Request, pk: int) -> HttpResponse:
    core, values = find_image("core", pk), cleaned(RegionForm(request.POST))
    assert isinstance(core, TissueImage)
    region = region_geojson(core, values["outlines"]) if values["outlines"] else None
    decisions.draw_region(core, region, author=request.user, seen=values["seen"])
    messages.success(
        request, f"The core is scored again {'within your outline' if region else 'as a whole'}."
    )
    return go_back(request)


@action(Role.CURATOR)
def second_read(request: Request, kind: str, pk: int) -> HttpResponse:
    image, form = find_image(kind, pk), LABELS_FORMS[kind](request.POST)
    cleaned(form)
    decisions.second_read(image, form.labels(), author=request.user)
    return _next_page(request)


def _move_on(request: Request, review: Review) -> HttpResponse:
    """The next page offers to undo the decision, and to come back here."""
    request.session[LAST_DECISION] = {
        "kind": kind_of(review.image),
        "image": review.image.pk,
        "name": review.image.name,
        "review": review.pk,
        "decision": review.get_decision_display(),
        "page": request.headers.get("Referer", ""),
    }
    return _next_page(request)


def _next_page(request: Request) -> HttpResponse:
    return go_to(request, request.POST["next"]) if request.POST.get("next") else go_back(request)
