"""The review queue, and an image's page with its place in that queue."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from atlas.models import Review, Target
from atlas.pages.access import Request, page
from atlas.pages.decisions import LAST_DECISION
from atlas.pages.image_cards import cards_of, find_image, images_of, pictures_url
from atlas.pages.listing import page_of
from atlas.pages.viewer import image_context
from atlas.review.uncertain import Doubt
from screening.review.queue import EVERYTHING, LENGTH, QUEUES, queued

ROWS = 25


def queue_sizes() -> list[dict[str, Any]]:
    return [
        {"name": name, "queue": queue, "count": (count := len(queued(name))), "more": count == LENGTH}
        for name, queue in QUEUES.items()
    ]


@page()
def review_queue(request: Request) -> HttpResponse:
    name = _queue_name(request) or EVERYTHING
    shown = page_of(request, queued(name), size=ROWS)
    images = [
        image
        for kind in ("core", "field")
        for image in images_of(kind).filter(pk__in=[doubt.image_id for doubt in shown if doubt.kind == kind])
    ]
    cards = {(card.kind, card.image.pk): card for card in cards_of(images)}
    targets = Target.objects.current().filter(antibody__in=[image.antibody_id for image in images])
    proteins = dict(targets.order_by("-protein__folded_name").values_list("antibody", "protein__name"))
    rows = [
        {
            "why": doubt.why,
            "card": (card := cards[doubt.kind, doubt.image_id]),
            "protein": proteins.get(card.image.antibody_id),
        }
        for doubt in shown
    ]
    context = {
        "name": name,
        "queues": QUEUES,
        "page": shown,
        "rows": rows,
        "more": shown.paginator.count == LENGTH,
    }
    return render(request, "review/queue.html", context | {"last": request.session.pop(LAST_DECISION, None)})


@page()
def start_review(request: Request) -> HttpResponse:
    name = _queue_name(request) or EVERYTHING
    return redirect(_address(next(iter(queued(name)), None), name))


@page()
def decisions(request: Request) -> HttpResponse:
    """A second read's answer stays hidden here, or the next reader would not be blind."""
    made = Review.objects.exclude(decision=Review.Decision.SECOND_READ).order_by("-pk")
    shown = page_of(
        request, made.select_related("author", "core__antibody__cohort", "field__antibody__cohort")
    )
    return render(request, "review/decisions.html", {"page": shown})


@page()
def image(request: Request, kind: str, pk: int) -> HttpResponse:
    card = cards_of([find_image(kind, pk)])[0]
    context = image_context(card, request)
    if name := _queue_name(request):
        context["queue"] = _place_in_queue(name, kind, pk)
    if not request.headers.get("HX-Request"):
        context["last"] = request.session.pop(LAST_DECISION, None)
    return render(request, "images/image.html", context)


def _queue_name(request: Request) -> str:
    name = request.GET.get("queue", "")
    return name if name == EVERYTHING or name in QUEUES else ""


def _address(doubt: Doubt | None, name: str) -> str:
    path = reverse("image", args=[doubt.kind, doubt.image_id]) if doubt else reverse("review")
    return f"{path}?queue={name}"


def _place_in_queue(name: str, kind: str, pk: int) -> dict[str, Any]:
    """An image that has left the queue is followed by the queue's first."""
    doubts = queued(name)
    place = next(
        (index for index, doubt in enumerate(doubts) if (doubt.kind, doubt.image_id) == (kind, pk)), -1
    )
    following = doubts[place + 1] if place + 1 < len(doubts) else None
    return {
        "name": name,
        "title": QUEUES[name].title if name in QUEUES else "Review queue",
        "why": doubts[place].why if place >= 0 else "",
        "count": len(doubts),
        "more": len(doubts) == LENGTH,
        "previous": _address(doubts[place - 1], name) if place > 0 else "",
        "next": _address(following, name),
        "next_pictures": following and pictures_url(find_image(following.kind, following.image_id)),
    }
