"""The first page: work under way, what awaits review, and what has changed."""

from django.http import HttpResponse
from django.shortcuts import render

from atlas.models import Analysis
from atlas.pages.access import Request, page
from atlas.pages.batches import newest_batches
from atlas.pages.work import work_context
from screening.models import Screen
from screening.pages.review import queue_sizes
from screening.runs.latest import latest_runs, since

RECENT = 5
LEADERS = 5


@page()
def overview(request: Request) -> HttpResponse:
    runs = list(latest_runs()[:RECENT])
    run = runs[0] if runs else None
    context = {
        **work_context(),
        "queues": queue_sizes(),
        "has_images": Analysis.objects.exists(),
        "has_screens": Screen.objects.exists(),
        "run": run,
        "other_runs": runs[1:],
        "batches": newest_batches()[:RECENT],
    }
    if run:
        leaders = run.results.filter(
            per_antibody=False, rank__lte=LEADERS, call__in=("candidate", "suggestive")
        )
        context |= {"since": since(run), "leaders": leaders.order_by("rank")}
    return render(request, "overview/overview.html", context)
