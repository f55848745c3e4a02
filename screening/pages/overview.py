"""The first page: work in progress, what awaits review, and what has changed."""

from django.http import HttpResponse
from django.shortcuts import render

from atlas.models import Analysis
from atlas.pages.base import Request, page
from atlas.pages.data import newest_batches
from atlas.pages.work import work_context
from screening.models import Screen
from screening.pages.review import queue_sizes
from screening.runs.screens import latest_runs, since
from screening.statistics.parameters import FOUND

RECENT_ROWS = 5
TOP_RESULTS = 5


@page()
def overview(request: Request) -> HttpResponse:
    runs = list(latest_runs()[:RECENT_ROWS])
    run = runs[0] if runs else None
    context = {
        **work_context(),
        "queues": queue_sizes(),
        "has_images": Analysis.objects.exists(),
        "has_screens": Screen.objects.exists(),
        "run": run,
        "other_runs": runs[1:],
        "batches": newest_batches()[:RECENT_ROWS],
    }
    if run:
        top = run.ranking().filter(rank__lte=TOP_RESULTS, call__in=FOUND)
        context |= {"since": since(run), "top": top.order_by("rank")}
    return render(request, "overview.html", context)
