"""What became of each row of one upload, ingest or sync."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.ingest.withdrawal import withdraw_batch
from atlas.models import Analysis, Batch, BatchItem, Role, State, Upload
from atlas.models.ledger import OPEN_STATES
from atlas.pages.access import Request, action, page
from atlas.pages.listing import page_of


@page()
def batch(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Batch.objects.select_related("created_by"), pk=pk)
    items = shown.items.order_by("pk")
    outcome = request.GET.get("outcome")
    if outcome in BatchItem.Outcome.values:
        items = items.filter(outcome=outcome)
    ids = page_of(request, items.values_list("pk", flat=True))
    related = [f"{kind}__{part}" for kind in ("core", "field") for part in ("analysis", "antibody__cohort")]
    waiting = sum(
        Analysis.objects.filter(state__in=OPEN_STATES, **{f"{kind}__batch": shown}).count()
        for kind in ("core", "field")
    )
    upload = Upload.objects.filter(batch=shown).select_related("job").first()
    job = upload.job if upload and upload.job and upload.job.state != State.OK else None
    context = {
        "batch": shown,
        "outcome": outcome,
        "total": sum(shown.counts.values()),
        "page": ids,
        "items": items.filter(pk__in=list(ids)).select_related(*related),
        "waiting": waiting,
        "job": job,
        "busy": waiting
        or (job and job.state in OPEN_STATES)
        or (shown.state == Batch.State.LOADING and not (job and job.state == State.FAILED)),
        "can_withdraw": shown.state == Batch.State.DONE
        and shown.kind in (Batch.Kind.SHEET, Batch.Kind.UPLOAD),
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
