"""The review queue, and an image's page with its place in that queue."""

from http import HTTPStatus
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from atlas.models import Protein, Review, Target, TissueImage
from atlas.models.kinds import CORE, KINDS, ImageKind, kind_named
from atlas.models.ledger import OPEN_STATES
from atlas.pages import decisions as grading
from atlas.pages.base import Request, is_htmx, page, reload_page
from atlas.pages.images import cards_of, find_image, images_of, pictures_url, viewer_context
from atlas.pages.listing import page_of, whole_number
from atlas.pages.protein_images import cores_of, tissue_groups
from atlas.review.decisions import changes_to
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS
from screening.review.queue import EVERYTHING, LENGTH, QUEUES, QueueEntry, queued

QUEUE_ROWS = 25
HISTORY_ROWS = 20
NEIGHBOURS_PER_ARM = 12


def queue_sizes() -> list[dict[str, Any]]:
    return [
        {"name": name, "queue": queue, "count": (count := len(queued(name))), "more": count == LENGTH}
        for name, queue in QUEUES.items()
    ]


@page()
def review_queue(request: Request) -> HttpResponse:
    name = _queue_name(request) or EVERYTHING
    shown = page_of(request, queued(name), size=QUEUE_ROWS)
    ids = {kind: [entry.image_id for entry in shown if entry.kind == kind.name] for kind in KINDS}
    images = [image for kind in KINDS for image in images_of(kind).filter(pk__in=ids[kind])]
    cards = {(card.kind.name, card.image.pk): card for card in cards_of(images)}
    targets = Target.objects.current().filter(antibody__in=[image.antibody_id for image in images])
    proteins = dict(targets.order_by("-protein__folded_name").values_list("antibody", "protein__name"))
    rows = [
        {
            "why": entry.why,
            "card": (card := cards[entry.kind, entry.image_id]),
            "protein": proteins.get(card.image.antibody_id),
        }
        for entry in shown
    ]
    context = {
        "name": name,
        "queues": QUEUES,
        "page": shown,
        "rows": rows,
        "more": shown.paginator.count == LENGTH,
        "last": request.session.pop(grading.LAST_DECISION, None),
    }
    return render(request, "review/queue.html", context)


@page()
def start_review(request: Request) -> HttpResponse:
    name = _queue_name(request) or EVERYTHING
    return redirect(_queue_url(next(iter(queued(name)), None), name))


@page()
def decisions(request: Request) -> HttpResponse:
    """Leaves out second reads, because the next reader must stay blind to them."""
    made = Review.objects.exclude(decision=Review.Decision.SECOND_READ).order_by("-pk")
    made = made.select_related("author", "core__antibody__cohort", "field__antibody__cohort")
    return render(request, "review/decisions.html", {"page": page_of(request, made)})


@page()
def image(request: Request, kind: ImageKind, pk: int) -> HttpResponse:
    shown = find_image(kind, pk)
    analysing = shown.analysis is not None and shown.analysis.state in OPEN_STATES
    if is_htmx(request):  # The page polls until the analysis ends.
        return HttpResponse(status=HTTPStatus.NO_CONTENT) if analysing else reload_page()
    card = cards_of([shown])[0]
    history = list(changes_to(shown).select_related("author")[:HISTORY_ROWS])
    targets = Target.objects.current().filter(antibody=shown.antibody_id)
    context = {
        "card": card,
        "image": shown,
        "analysing": analysing,
        "stage": viewer_context(shown),
        "withdrawn": not kind.objects.current().filter(pk=pk).exists(),
        "proteins": Protein.objects.filter(pk__in=targets.values("protein")).order_by("folded_name"),
        "history": history,
        "seen": history[0].pk if history else "",
        "shown": grading.shown_labels(card),
        "last": request.session.pop(grading.LAST_DECISION, None),
        "exclusions": grading.COMMON_EXCLUSIONS[kind],
        "levels": LEVELS,
        "tissue_locations": TISSUE_LOCATIONS,
        **grading.grading_context(shown, grading.initial_labels(card)),
    }
    if isinstance(shown, TissueImage):
        context |= _neighbours(shown, whole_number(request.GET.get("beside")))
    if name := _queue_name(request):
        context["queue"] = _place_in_queue(name, kind, pk)
    return render(request, "images/image.html", context)


def _queue_name(request: Request) -> str:
    name = request.GET.get("queue", "")
    return name if name == EVERYTHING or name in QUEUES else ""


def _queue_url(entry: QueueEntry | None, name: str) -> str:
    path = reverse("image", args=[entry.kind, entry.image_id]) if entry else reverse("review")
    return f"{path}?queue={name}"


def _place_in_queue(name: str, kind: ImageKind, pk: int) -> dict[str, Any]:
    """An image that has left the queue is followed by the queue's first."""
    entries = queued(name)
    keys = [(entry.kind, entry.image_id) for entry in entries]
    place = keys.index((kind.name, pk)) if (kind.name, pk) in keys else -1
    following = entries[place + 1] if place + 1 < len(entries) else None
    next_image = following and find_image(kind_named(following.kind), following.image_id)
    return {
        "name": name,
        "why": entries[place].why if place >= 0 else "",
        "count": len(entries),
        "more": len(entries) == LENGTH,
        "previous": _queue_url(entries[place - 1], name) if place > 0 else "",
        "next": _queue_url(following, name),
        "next_pictures": next_image and pictures_url(next_image),
    }


def _neighbours(core: TissueImage, beside: int | None) -> dict[str, Any]:
    """The antibody's other cores in the same comparison, and the one that is shown beside this."""
    group = next((one for one in tissue_groups([core.antibody]) if core.tissue in one.tissues), None)
    others = (cores_of(group, [core.antibody]) if group else images_of(CORE).none()).exclude(analysis=None)
    arms = {}
    for condition in ("normal", "cancer") if core.tissue.is_cancer else ("cancer", "normal"):
        arm = others.filter(tissue__is_cancer=condition == "cancer").exclude(pk=core.pk)
        arms[condition] = [{"core": one, "pictures": pictures_url(one)} for one in arm[:NEIGHBOURS_PER_ARM]]
    partner = others.filter(pk=beside).first() if beside else None
    return {
        "neighbours": {condition: cores for condition, cores in arms.items() if cores},
        "counterpart": next(iter(next(iter(arms.values()))), None),
        "partner": partner and cards_of([partner])[0],
        "partner_stage": partner and viewer_context(partner),
    }
