"""One protein in one run: the antibodies, patients and cores behind its numbers, as they were then."""

from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import pandas as pd
from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.files.columns import NUMBER_COLUMNS
from atlas.models import Protein, Role, TissueImage
from atlas.models.kinds import CORE
from atlas.pages.base import Request, action, cleaned, page
from atlas.pages.images import images_of, pictures_url
from atlas.pages.listing import page_of
from imaging.quality import EXCLUDED_CORE_FLAGS, QualityFlag
from imaging.vocabulary import LEVELS
from screening.models import Result, Verdict
from screening.pages.runs import find_run
from screening.report.cards import cautions
from screening.report.plots import patients_svg
from screening.review.verdicts import MAX_NOTE_LENGTH, give_verdict
from screening.runs.files import INPUTS, PATIENTS, rows_behind
from screening.statistics.axes import AXES
from screening.statistics.cores import nuclear_share
from screening.statistics.patients import is_undetected

PATIENTS_PER_PAGE = 60

type Row = dict[str, Any]


class VerdictForm(forms.Form):
    decision = forms.ChoiceField(choices=Verdict.Decision)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    seen = forms.IntegerField(required=False)


def _find_result(run: int, protein: int) -> Result:
    return get_object_or_404(find_run(run).ranking(), protein=get_object_or_404(Protein, pk=protein))


@page()
def result(request: Request, run: int, protein: int) -> HttpResponse:
    shown = _find_result(run, protein)
    counted = rows_behind(shown, PATIENTS)
    patients = page_of(request, _patients(counted, rows_behind(shown, INPUTS)), size=PATIENTS_PER_PAGE)
    _add_pictures([core for patient in patients for core in patient["images"]])
    antibodies = shown.run.results.filter(protein=protein, per_antibody=True).order_by("rank")
    panels = [_panel(antibody, counted, list(patients)) for antibody in antibodies]
    verdicts = shown.run.screen.verdicts.filter(protein=protein).select_related("author").order_by("-pk")
    neighbours = shown.run.ranking().filter(rank__in=[shown.rank - 1, shown.rank + 1])
    context = {
        "run": shown.run,
        "result": shown,
        "cautions": cautions(SimpleNamespace(**vars(shown), **shown.details)),
        "panels": panels,
        "page": patients,
        "verdicts": list(verdicts[:20]),
        "neighbours": {"next" if one.rank > shown.rank else "previous": one for one in neighbours},
    }
    return render(request, "screens/result.html", context)


@action(Role.CURATOR)
def verdict(request: Request, run: int, protein: int) -> HttpResponse:
    shown = _find_result(run, protein)
    given = give_verdict(shown, author=request.user, **cleaned(VerdictForm(request.POST)))
    messages.success(request, f"{shown.name} is {given.decision}.")
    return redirect("result", run, protein)


def _patients(counted: list[Row], cores: list[Row]) -> list[Row]:
    """Every patient with a core in the run's inputs, even if none of their cores counted."""

    def key(row: Row) -> tuple[str, str, str]:
        return row["antibody"], row["patient"], row["condition"]

    means, grouped = {key(row): row for row in counted}, defaultdict(list)
    for core in cores:
        grouped[key(core)].append(core | _core_scores(core))
    return [
        means.get(patient, own[0] | {"not_counted": "no core counts", "level_score": ""}) | {"images": own}
        for patient, own in sorted(grouped.items())
    ]


def _core_scores(core: Row) -> Row:
    """The level and nuclear share that the run used for a core, or why it left the core out."""
    flags = core["flags"].split(";")
    reasons = [QualityFlag(flag).explanation for flag in flags if flag in EXCLUDED_CORE_FLAGS]
    scores = {column: float(core[column] or "nan") for column in NUMBER_COLUMNS}
    return {
        "left_out": ", ".join(reasons) if core["status"] == "ok" else core["status"],
        "level": core["level_score"] and LEVELS[round(scores["level_score"])],
        "nuclear_share": nuclear_share(scores) if core["p_nuclear"] and not is_undetected(scores) else None,
    }


def _add_pictures(rows: list[Row]) -> None:
    cores = images_of(CORE).in_bulk([row["core_id"] for row in rows])
    current = set(TissueImage.objects.current().filter(pk__in=list(cores)).values_list("pk", flat=True))
    for row in rows:
        core = cores[int(row["core_id"])]
        row["pictures"] = pictures_url(core)
        stored = (str(core.review_id or ""), str(core.analysis_id or ""))
        row["changed"] = core.pk not in current or stored != (row["review_id"], row["analysis_id"])


def _panel(antibody: Result, counted: list[Row], patients: list[Row]) -> Row:
    own = [row for row in counted if row["antibody"] == antibody.antibody and not row["not_counted"]]
    plots = []
    for axis in AXES:
        scored = [
            (row["patient"], row["condition"], float(row[axis.score])) for row in own if row[axis.score]
        ]
        if scored:
            table = pd.DataFrame(scored, columns=["patient", "condition", axis.score])
            plots.append(patients_svg(table, axis, paired=antibody.details["design"] == "paired"))
    arms = {
        arm: [row for row in patients if (row["antibody"], row["condition"]) == (antibody.antibody, arm)]
        for arm in ("normal", "cancer")
    }
    return {"result": antibody, "plots": plots, "arms": arms}
