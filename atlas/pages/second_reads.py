"""The blind second read, and the agreement that it measures."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from atlas.models import Role
from atlas.pages.access import Request, page
from atlas.pages.image_cards import find_image, pictures_url
from atlas.pages.viewer import grading_context, stage
from atlas.review.second_reads import LATEST_READS, awaiting_second_read, compare_readers


@page(Role.CURATOR)
def blind_read(request: Request, kind: str) -> HttpResponse:
    """Names neither the image nor its protein, and holds no label or prediction."""
    waiting = list(awaiting_second_read(request.user, kind).values_list("pk", flat=True)[:2])
    if not waiting:
        messages.success(request, f"No {kind} that another curator has graded is left for you to read.")
        return redirect("agreement")
    image, *following = (find_image(kind, pk) for pk in waiting)
    context = {"kind": kind, "image": image, "stage": stage(image), **grading_context(image, {})}
    return render(
        request, "review/blind.html", context | {"next_pictures": following and pictures_url(following[0])}
    )


@page()
def agreement(request: Request) -> HttpResponse:
    waiting = {kind: awaiting_second_read(request.user, kind).count() for kind in ("core", "field")}
    context = {"comparisons": compare_readers(), "waiting": waiting, "latest_reads": LATEST_READS}
    return render(request, "review/agreement.html", context)
