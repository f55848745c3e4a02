"""The first page: work under way, what awaits review, and what has changed."""

from typing import Any

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render

from atlas.models import Analysis, Batch, Classifier, Review
from atlas.pages.access import Request, page
from atlas.pages.batches import newest_batches
from atlas.pages.work import work_context
from screening.models import Screen, ScreenRun
from screening.pages.review import queue_sizes

RECENT = 5
LEADERS = 5


def since(run: ScreenRun) -> dict[str, Any]:
    """What has happened in the run's cohort that it could not know."""
    decided = Review.objects.filter(
        created_at__gt=run.created_at, core__antibody__cohort=run.screen.cohort_id
    ).exclude(decision=Review.Decision.SECOND_READ)
    used = [classifier["id"] for classifier in run.provenance["classifiers"].values()]
    return {
        "decisions": decided.count(),
        "batches": Batch.objects.filter(finished_at__gt=run.created_at).count(),
        "classifier": Classifier.objects.filter(pk__in=used, active=False).exists(),
    }


def latest_runs() -> Any:
    """Each screen's latest, the newest first."""
    latest = ScreenRun.objects.finished().values("screen").annotate(run=Max("pk")).values("run")
    return ScreenRun.objects.filter(pk__in=latest).select_related("screen__cohort").order_by("-pk")


@page()
def overview(request: Request) -> HttpResponse:
    run, *others = list(latest_runs()[:RECENT]) or [None]
    context = {
        **work_context(),
        "queues": queue_sizes(),
        "has_images": Analysis.objects.exists(),
        "has_screens": Screen.objects.exists(),
        "run": run,
        "other_runs": others,
        "batches": newest_batches()[:RECENT],
    }
    if run:
        leaders = run.results.filter(
            per_antibody=False, rank__lte=LEADERS, call__in=("candidate", "suggestive")
        )
        context |= {"since": since(run), "leaders": leaders.order_by("rank")}
    return render(request, "overview/overview.html", context)
