"""One run: its table, its volcano plot and its files, and how it differs from another."""

from typing import Any

import pandas as pd
from django.db.models import Q
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override

from atlas.files.tables.values import original_text
from atlas.pages import listing
from atlas.pages.base import Request, cached_plot, page, render_live
from atlas.pages.listing import Filters, optional_choice, page_of
from screening.models import Result, ScreenRun, Verdict
from screening.report.plots import MAX_MARKS, volcano_svg
from screening.runs.comparison import changed_calls, with_causes
from screening.runs.screens import since

REPORT = "report.html"
# The report has inline styles, script and pictures. The sandbox isolates it from the user's session.
REPORT_POLICY: dict[str, list[str]] = {
    "sandbox": ["allow-scripts", "allow-modals", "allow-downloads"],
    "default-src": [CSP.NONE],
    "script-src": [CSP.UNSAFE_INLINE],
    "style-src": [CSP.UNSAFE_INLINE],
    "img-src": ["data:"],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}
SORTS = ("rank", "name", "expression_effect", "location_effect", "p_value", "q_value", "cancer_patients")
OTHER_RUNS = 50
VOLCANO_COLUMNS = ["gene", "name", "rank", "call", "direction", "p_value"] + [
    f"{axis}_{part}" for axis in ("expression", "location") for part in ("effect", "p")
]


class ResultFilters(Filters):
    q = listing.search_field("Symbol or Ensembl id")
    call = optional_choice("Call", "Any", Result.Call.choices)
    verdict = optional_choice("Verdict", "Any", Verdict.Decision.choices[:2])
    sort = listing.sort_field(SORTS)


def find_run(pk: int) -> ScreenRun:
    return get_object_or_404(
        ScreenRun.objects.finished().select_related("screen__cohort", "created_by"), pk=pk
    )


@page()
def run(request: Request, pk: int) -> HttpResponse:
    shown, filters = find_run(pk), ResultFilters(request.GET)
    chosen = filters.chosen()
    verdicts = shown.screen.verdicts.filter(stands=True)
    results = shown.ranking()
    if text := chosen["q"]:
        results = results.filter(Q(name__icontains=text) | Q(gene__icontains=text))
    if chosen["call"]:
        results = results.filter(call=chosen["call"])
    if chosen["verdict"]:
        results = results.filter(protein__in=verdicts.filter(decision=chosen["verdict"]).values("protein"))
    sort = chosen["sort"] or "rank"
    order = listing.ordered_by(sort.lstrip("-"), sort)
    ids = page_of(request, results.order_by(order, "rank").values_list("protein", flat=True))
    listed = shown.ranking().filter(protein__in=list(ids)).defer("spans")
    rows = {result.protein_id: result for result in listed}
    standing = {one.protein_id: one for one in verdicts.filter(protein__in=list(rows))}
    newer = shown.screen.runs.finished().filter(pk__gt=pk).order_by("pk").last()
    context = {
        "run": shown,
        "filters": filters,
        "sort": sort,
        "page": ids,
        "rows": [(rows[one], standing.get(one)) for one in ids],
        "newer": newer,
        "since": None if newer else since(shown),
        "proteins": sum(shown.calls.values()),
        "marks": MAX_MARKS,
    }
    return render_live(request, "screens/run.html", context)


@page()
def volcano(request: Request, pk: int) -> HttpResponse:
    shown = find_run(pk)
    return cached_plot(lambda: _draw_volcano(shown), "volcano", pk, shown.created_at)


def _draw_volcano(run: ScreenRun) -> str:
    texts = dict.fromkeys(("gene", "name", "direction"), original_text)
    with run.file("results.csv").open() as stream:
        results = pd.read_csv(stream, usecols=VOLCANO_COLUMNS, converters=texts, encoding="utf-8-sig")
    proteins = dict(run.ranking().filter(rank__lte=MAX_MARKS).values_list("gene", "protein"))
    return volcano_svg(results, link=lambda gene: reverse("result", args=[run.pk, proteins[gene]]))


@page()
@csp_override(REPORT_POLICY)
def run_file(request: Request, pk: int, name: str) -> FileResponse:
    shown = find_run(pk)
    if name not in shown.file_names():
        raise Http404
    return FileResponse(
        shown.file(name).open(),
        filename=f"run-{pk}-{name}",
        as_attachment=name != REPORT or "download" in request.GET,
    )


@page()
def compare(request: Request, pk: int) -> HttpResponse:
    after = find_run(pk)
    others = ScreenRun.objects.finished().exclude(pk=pk).select_related("screen__cohort").order_by("-pk")
    own = list(others.filter(screen=after.screen_id)[:OTHER_RUNS])
    options = own + list(others.exclude(screen=after.screen_id)[:OTHER_RUNS])
    requested = listing.whole_number(request.GET.get("with")) or after.changes.get("previous")
    before = others.filter(pk=requested).first() or next(iter(options), None)
    context: dict[str, Any] = {"run": after, "before": before, "options": dict.fromkeys([before, *options])}
    if before:
        shown = page_of(request, changed_calls(before, after))
        changes = with_causes(list(shown), before, after) if shown else []
        results = Result.objects.filter(
            run__in=[before, after], per_antibody=False, protein__in=[change.protein_id for change in changes]
        )
        found = {(result.run_id, result.protein_id): result for result in results}
        rows = [
            (change, [found.get((one.pk, change.protein_id)) for one in (before, after)])
            for change in changes
        ]
        context |= {"page": shown, "rows": rows, "pair": (before, after)}
    return render(request, "screens/compare.html", context)
