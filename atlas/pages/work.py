"""What the workers have queued, under way and given up on."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Now
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from atlas.analysis.queue import retry_analyses
from atlas.models import Analysis, Job, Role, State
from atlas.models.batches import in_effect
from atlas.models.ledger import OPEN_STATES
from atlas.pages.access import Request, action, go_back, page
from atlas.pages.listing import page_of
from atlas.training.jobs import ACTIVATE, PROTEIN_MAP, TRAIN
from atlas.work.jobs import retry_job

SHOWN = 6
# Where a finished job leads, by the key of its result.
_DESTINATIONS = {"run": "run", "classifier": "classifier", "batch": "batch"}
FAILURES_SHOWN_FOR = timedelta(days=7)


def stuck_analyses(state: str) -> QuerySet[Analysis]:
    """Those in this state that still count: not replaced by a newer one, and not of a withdrawn image."""
    counts = (Q(**{f"{kind}__analysis": F("pk")}) & in_effect(f"{kind}__") for kind in ("core", "field"))
    return Analysis.objects.filter(next(counts) | next(counts), state=state)


def work_context() -> dict[str, Any]:
    counts = dict(
        Analysis.objects.filter(state__in=OPEN_STATES).values_list("state").annotate(Count("state"))
    )
    failed = stuck_analyses(State.FAILED)
    jobs = Job.objects.select_related("created_by").defer("result", "arguments")
    open_jobs = list(jobs.filter(state__in=OPEN_STATES).order_by("-state", "pk")[:SHOWN])
    return {
        "pending": counts.get(State.PENDING, 0),
        "running": counts.get(State.RUNNING, 0),
        "failed_count": failed.count(),
        "failed": failed.select_related("core", "field").order_by("-pk")[:SHOWN],
        "open_jobs": open_jobs,
        "failed_jobs": jobs.filter(state=State.FAILED, finished_at__gt=Now() - FAILURES_SHOWN_FOR).order_by(
            "-pk"
        )[:SHOWN],
        "busy": bool(counts or open_jobs),
    }


@page()
def work_panel(request: Request) -> HttpResponse:
    return render(request, "overview/work_panel.html", work_context())


@page()
def work(request: Request) -> HttpResponse:
    tab = request.GET.get("show", "")
    rows: QuerySet[Any] = Job.objects.select_related("created_by").defer("result", "arguments")
    if tab in (State.FAILED, State.UNUSABLE):
        rows = stuck_analyses(tab).select_related("core", "field")
    else:
        tab = "jobs"
    return render(request, "overview/work.html", {"tab": tab, "page": page_of(request, rows.order_by("-pk"))})


@page()
def job(request: Request, pk: int) -> HttpResponse:
    """Once the job is done, its page leads to what it made."""
    shown = get_object_or_404(Job.objects.select_related("created_by"), pk=pk)
    made = [
        reverse(name, args=[shown.result[key]])
        for key, name in _DESTINATIONS.items()
        if shown.result.get(key)
    ]
    if made:
        return redirect(made[0])
    if shown.kind == PROTEIN_MAP and shown.state == State.OK:
        return redirect("protein-map")
    return render(request, "overview/job.html", {"job": shown, "is_open": shown.state in OPEN_STATES})


@action(Role.CURATOR)
def retry_analysis(request: Request, pk: int | None = None) -> HttpResponse:
    failed = stuck_analyses(State.FAILED)
    count = retry_analyses(failed if pk is None else failed.filter(pk=pk))
    messages.success(request, f"{count:,} queued again.")
    return go_back(request)


@action(Role.CURATOR)
def retry(request: Request, pk: int) -> HttpResponse:
    failed = get_object_or_404(Job, pk=pk)
    if failed.kind in (TRAIN, ACTIVATE) and not request.user.can_administer:
        raise PermissionDenied("Only an admin trains or activates a classifier.")
    return redirect("job", retry_job(failed).pk)
