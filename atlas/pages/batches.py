"""What became of each row of one upload, ingest or sync."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.ingest.batch_images import SHEET_KINDS, analysis_counts, batch_state, loading_job
from atlas.ingest.withdrawal import withdraw_batch
from atlas.models import Batch, BatchItem, Role
from atlas.models.ledger import OPEN_STATES
from atlas.pages.access import Request, action, page
from atlas.pages.listing import page_of


def newest_batches() -> QuerySet[Batch]:
    """With what a page shows of them."""
    return Batch.objects.select_related("created_by", "upload__job").order_by("-pk")


@page()
def batch(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(newest_batches(), pk=pk)
    items = shown.items.order_by("pk")
    outcome = request.GET.get("outcome")
    if outcome in BatchItem.Outcome.values:
        items = items.filter(outcome=outcome)
    ids = page_of(request, items.values_list("pk", flat=True))
    related = [f"{kind}__{part}" for kind in ("core", "field") for part in ("analysis", "antibody__cohort")]
    waiting = sum(analysis_counts(shown, OPEN_STATES).values())
    context = {
        "batch": shown,
        "outcome": outcome,
        "total": sum(shown.counts.values()),
        "page": ids,
        "items": items.filter(pk__in=list(ids)).select_related(*related),
        "waiting": waiting,
        "job": loading_job(shown),
        "busy": waiting or batch_state(shown) == Batch.State.LOADING,
        "can_withdraw": shown.state == Batch.State.DONE and shown.kind in SHEET_KINDS,
    }
    return render(request, "data/batch.html", context)


@action(Role.ADMIN)
def withdraw(request: Request, pk: int) -> HttpResponse:
    mistaken = get_object_or_404(Batch, pk=pk)
    withdraw_batch(mistaken)
    messages.success(
        request, f"{mistaken} is withdrawn. Earlier runs keep their results, and later ones leave it out."
    )
    return redirect("batch", pk)
