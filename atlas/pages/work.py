"""Queued, running and failed work: jobs and the analyses of images."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.analysis.queue import current_analyses, retry_analyses
from atlas.models import Analysis, Job, Role, State, User
from atlas.models.ledger import OPEN_STATES
from atlas.pages.base import Request, action, go_back, page, render_live
from atlas.pages.listing import page_of
from atlas.training.jobs import ACTIVATE, PROTEIN_MAP, TRAIN
from atlas.work.queues import retry_job

PANEL_ROWS = 6
FAILURES_SHOWN_FOR = timedelta(days=7)
# Each is both a key in a job's result and the name of the route that shows that output.
JOB_OUTPUTS = ("run", "classifier", "batch")


def may_retry(user: User, job: Job) -> bool:
    return user.has_role(Role.ADMIN if job.kind in (TRAIN, ACTIVATE) else Role.CURATOR)


def _jobs() -> QuerySet[Job]:
    return Job.objects.select_related("created_by").defer("result", "arguments")


def work_context() -> dict[str, Any]:
    counts = dict(
        Analysis.objects.filter(state__in=OPEN_STATES).values_list("state").annotate(Count("state"))
    )
    failed = current_analyses(State.FAILED)
    failed_jobs = _jobs().filter(state=State.FAILED, finished_at__gt=Now() - FAILURES_SHOWN_FOR)
    open_jobs = list(_jobs().filter(state__in=OPEN_STATES).order_by("-state", "pk")[:PANEL_ROWS])
    return {
        "pending": counts.get(State.PENDING, 0),
        "running": counts.get(State.RUNNING, 0),
        "failed_count": failed.count(),
        "failed": failed.select_related("core", "field").order_by("-pk")[:PANEL_ROWS],
        "open_jobs": open_jobs,
        "failed_jobs": failed_jobs.order_by("-pk")[:PANEL_ROWS],
        "busy": bool(counts or open_jobs),
    }


@page()
def work_panel(request: Request) -> HttpResponse:
    return render(request, "overview.html#work_panel", work_context())


@page()
def work(request: Request) -> HttpResponse:
    tab = request.GET.get("show", "")
    rows: QuerySet[Any] = _jobs()
    if tab in (State.FAILED, State.UNUSABLE):
        rows = current_analyses(tab).select_related("core", "field")
    else:
        tab = "jobs"
    return render(request, "work/list.html", {"tab": tab, "page": page_of(request, rows.order_by("-pk"))})


@page()
def job(request: Request, pk: int) -> HttpResponse:
    """Once the job is done, its page redirects to its output."""
    shown = get_object_or_404(Job.objects.select_related("created_by"), pk=pk)
    for name in JOB_OUTPUTS:
        if output := shown.result.get(name):
            return redirect(name, output)
    if shown.kind == PROTEIN_MAP and shown.state == State.OK:
        return redirect("protein-map")
    return render_live(request, "work/job.html", {"job": shown, "is_open": shown.state in OPEN_STATES})


@action(Role.CURATOR)
def retry_analysis(request: Request, pk: int | None = None) -> HttpResponse:
    messages.success(request, f"{retry_analyses(only=pk):,} queued again.")
    return go_back(request)


@action(Role.CURATOR)
def retry(request: Request, pk: int) -> HttpResponse:
    failed = get_object_or_404(Job, pk=pk)
    if not may_retry(request.user, failed):
        raise PermissionDenied("Only an admin trains or activates a classifier.")
    return redirect("job", retry_job(failed).pk)
