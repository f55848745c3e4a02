"""Builds report.html: the summary, the ranked table and the methods paragraph, around the cards and plots."""

import json
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from django.template import Context, Engine, Library
from django.utils.safestring import SafeString

from imaging.versions import RELEASE
from screening.report import formats
from screening.report.cards import build_cards, choose_leaders, within_budget
from screening.report.context import ReportContext
from screening.report.formats import CALL_WORDS, counted
from screening.report.plots import arms_svg, effects_svg, volcano_svg
from screening.scores.scorer import describe_scorer
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.cores import QUALITY, quality_reasons
from screening.statistics.inference import MIN_COMPARISONS_TO_POOL
from screening.statistics.parameters import (
    CALLS,
    CANDIDATE_Q,
    FOUND,
    MIN_CANCER_PATIENTS,
    MIN_NORMAL_PATIENTS,
    SAME_LOCATION_FACTOR,
    SUGGESTIVE_P,
    ScreenParameters,
)
from screening.statistics.patients import NORMAL_ONLY
from screening.statistics.screen import ScreenOutcome

MAX_NOTES = 20
PAGE_ROWS = 50
_PAPER_METHOD = [
    "Following Xue et al. (2020, 2022), each predicted class probability was compared by a two-sided, "
    "equal-variance t-test, with every row of scores as a sample and the antibodies of a protein pooled.",
    "A protein was called when any of its P values was under 0.05, with no correction for multiple testing.",
    "The level and location of each arm were decided by a vote of its images.",
]

register = Library()  # The report's template filters.
register.filter("thousands", lambda count: f"{count:,}")


def render_report(outcome: ScreenOutcome, scores: pd.DataFrame, context: ReportContext) -> str:
    results, parameters = outcome.results, context.parameters
    context = replace(context, thumbnail=context.thumbnail and within_budget(context.thumbnail))
    is_paper = parameters.method == "paper"
    axes = [axis for axis in AXES if outcome.patients[axis.score].notna().any()]
    leaders, subgroups = choose_leaders(results)
    anchors = {row.gene: f"#rank-{row.rank}" for row in pd.concat([leaders, subgroups]).itertuples()}

    def link(gene: str) -> str:
        return anchors.get(gene, "")

    margins = (0.0, 0.0) if is_paper else (parameters.expression_margin, parameters.location_margin)
    table = _ranked_table(results, axes, method=parameters.method, anchors=anchors)
    summary = summarise(results)
    # A score file does not say where its images came from, but the Atlas's antibody ids do.
    uses_atlas = context.uses_atlas or outcome.antibodies["antibody"].str.fullmatch(r"(HPA|CAB)\d{6}").any()
    cores = int(outcome.patients["cores"].sum())
    values: dict[str, Any] = {
        "context": context,
        "created": f"{context.created.day} {context.created:%B %Y, %H:%M %Z}".strip(),
        "version": RELEASE,
        "is_paper": is_paper,
        "axes": [axis.name for axis in axes],
        "summary": summary,
        "calls": [(call, CALL_WORDS[call], count) for call, count in summary["calls"].items()],
        "volcano": volcano_svg(results, link=link),
        "second_plot": (
            arms_svg(results, axes[0], link=link)
            if len(axes) == 1
            else effects_svg(results, margins=margins, link=link)
        ),
        "top_candidates": leaders[leaders["call"] == "candidate"][:3].to_dict("records"),
        "leaders": build_cards(leaders, outcome, scores, context),
        "subgroups": build_cards(subgroups, outcome, scores, context),
        "columns": table["columns"],
        "first_rows": [
            row | {"cells": list(zip(row["cells"], table["columns"], strict=True))}
            for row in table["rows"][:PAGE_ROWS]
        ],
        "table_data": _script_json(table),
        "left_out": list(all_left_out(outcome, context).items()),
        "flagged": _flagged_sentence(outcome),
        "notes": context.notes[:MAX_NOTES],
        "more_notes": max(0, len(context.notes) - MAX_NOTES),
        "provenance": list(context.provenance.items()),
        "methods": _methods_paragraph(outcome, scores, context, axes),
        "uses_atlas": uses_atlas,
        "repeated_rows": len(scores) - sum(outcome.left_out.values()) - cores if is_paper else 0,
    }
    # With its own engine and no localisation, the report needs no Django settings.
    engine = Engine(dirs=[str(Path(__file__).with_name("templates"))], builtins=[__name__])
    return engine.get_template("report.html").render(Context(values, use_l10n=False))


def _script_json(data: dict[str, Any]) -> SafeString:
    """JSON with every `<` escaped, so that no name can close the script element that holds it."""
    return SafeString(json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c"))


def all_left_out(outcome: ScreenOutcome, context: ReportContext) -> dict[str, int]:
    """The number of cores left out before or during the screen, by reason, most frequent first."""
    return dict((Counter(context.left_out) + Counter(outcome.left_out)).most_common())


def _flagged_sentence(outcome: ScreenOutcome) -> str:
    counts = {why: cores for why, cores in outcome.left_out.items() if why.startswith(QUALITY)}
    if not (total := sum(counts.values())):
        return ""
    causes = (f"{why.removeprefix(QUALITY)} ({cores:,})" for why, cores in Counter(counts).most_common())
    return f"Quality checks kept {counted(total, 'core')} out of the tests: {'; '.join(causes)}."


def summarise(results: pd.DataFrame) -> dict[str, Any]:
    """Counts proteins by call and, under each rule, those found by location, by expression and by either.

    As in Xue et al. (2022), a protein that both axes find is counted under each.
    """

    def found(location: pd.Series, expression: pd.Series) -> dict[str, int]:
        masks = {"location": location, "expression": expression, "either": location | expression}
        return {name: int(mask.sum()) for name, mask in masks.items()}

    def by_type(calls: tuple[str, ...]) -> dict[str, int]:
        types = results["type"].where(results["call"].isin(calls))
        return found(types.isin(["location", "both"]), types.isin(["expression", "both"]))

    return {
        "proteins": len(results),
        "tested": int(results["p_value"].count()),
        "calls": {call: int((results["call"] == call).sum()) for call in CALLS},
        "subgroups": int((results["subgroup"] != "").sum()),
        "found_by": {
            "candidate": by_type(("candidate",)),
            "candidate_or_suggestive": by_type(FOUND),
            "paper_rule": found(
                results["paper_location_p"] < SUGGESTIVE_P, results["paper_expression_p"] < SUGGESTIVE_P
            ),
        },
    }


def _ranked_table(
    results: pd.DataFrame, axes: list[Axis], *, method: str, anchors: dict[str, str]
) -> dict[str, Any]:
    """The data of the sortable table. Each cell is (text, small print, value to sort by)."""
    beside_paper = method != "paper"
    columns = [
        ("Rank", "number"),
        ("Protein", "protein"),
        ("Call", "call"),
        ("Change", "change"),
        *(("Expression" if axis.name == "expression" else "Nuclear share", "number") for axis in axes),
        ("P", "number"),
        *[("Papers’ P", "number")] * beside_paper,
        ("Patients", "number"),
    ]
    rows = [
        {
            "call": row.call,
            "subgroup": bool(row.subgroup),
            "anchor": anchors.get(row.gene, ""),
            "cells": [
                (f"{row.rank:,}", "", row.rank),
                (row.name, row.gene if row.gene != row.name else "", row.name),
                (CALL_WORDS[row.call], row.type, row.rank),
                (row.direction, _remarks(row, axes), row.direction or None),
                *(_effect_cell(row, axis) for axis in axes),
                _p_cell(row.p_value, row.q_value),
                *[_p_cell(row.paper_p)] * beside_paper,
                _patients_cell(row),
            ],
        }
        for row in results.itertuples()
    ]
    return {"columns": columns, "rows": rows, "page_rows": PAGE_ROWS}


def _remarks(row: Any, axes: list[Axis]) -> str:
    remarks = [row.reason, row.subgroup and f"subgroup: {row.subgroup}"]
    if row.antibodies > 1 and row.agreement not in ("", "one antibody"):
        remarks.append(f"antibodies {row.agreement}")
    if fewer := formats.fewer_patients(row):
        remarks.append(f"tested on {fewer}")
    if row.reliability:
        remarks.append(f"reliability {row.reliability}")
    if row.call == "no_evidence" and row.design != "images":
        limits = " or ".join(
            f"{limit:.2f} {axis.unit}"
            for axis in axes
            if (limit := getattr(row, f"{axis.name}_detectable")) <= axis.top
        )
        remarks.append(
            f"smallest detectable change: {limits}" if limits else "too variable to detect any change"
        )
    return " · ".join(filter(None, remarks))


def _effect_cell(row: Any, axis: Axis) -> tuple[str, str, float | None]:
    effect, low, high = (getattr(row, f"{axis.name}_{part}") for part in ("effect", "low", "high"))
    sort_key = None if math.isnan(effect) else round(effect, 3)
    return formats.signed(effect), formats.interval(low, high), sort_key


def _p_cell(p: float, q: float = math.nan) -> tuple[str, str, float | None]:
    if math.isnan(p):
        return "", "", None
    return formats.probability(p), "" if math.isnan(q) else f"q {formats.probability(q)}", float(f"{p:.3g}")


def _patients_cell(row: Any) -> tuple[str, str, int]:
    pairs = row.design == "paired" and row.normal_patients == row.cancer_patients
    counts = f"{row.cancer_patients} pairs" if pairs else f"{row.normal_patients} / {row.cancer_patients}"
    changed = "" if math.isnan(row.changed_share) else f"{row.changed_share:.0%} changed"
    return counts, changed, row.cancer_patients


def _methods_paragraph(
    outcome: ScreenOutcome, scores: pd.DataFrame, context: ReportContext, axes: list[Axis]
) -> str:
    """Describes only the steps that this screen took."""
    cores = outcome.patients.query("not_counted == ''")["cores"].sum()
    antibodies = counted(len(outcome.antibodies), "antibody", "antibodies")
    sentences = [
        f"{'Simulated immunohistochemistry' if context.simulated else 'Immunohistochemistry'} scores of "
        f"{counted(cores, 'tissue core')} ({counted(len(outcome.results), 'protein')}, {antibodies}) were "
        f"compared between cancer and normal tissue with Markerlens {RELEASE}.",
        *context.materials,
        *(describe_scorer(scores[quality_reasons(scores) == ""]) if "compartment" in scores else ()),
        _flagged_sentence(outcome),
    ]
    if context.parameters.method == "paper":
        sentences += _PAPER_METHOD
    else:
        sentences += _scoring_sentences(context.parameters, axes)
        sentences += _testing_sentences(outcome) + _calling_sentences(outcome)
    if (outcome.results["subgroup"] != "").any():
        sizes = " or ".join(f"{axis.large_change(context.parameters):g} {axis.unit}" for axis in axes)
        sentences.append(
            f"Proteins that changed by at least {sizes} in a distinct subgroup of patients were flagged "
            "without a test."
        )
    return " ".join(filter(None, sentences))


def _scoring_sentences(parameters: ScreenParameters, axes: list[Axis]) -> list[str]:
    sentences = ["Each antibody was analysed separately, with cores averaged within patients."]
    if EXPRESSION in axes:
        sentences.append(
            "Expression was scored from 0 (not detected) to 3 (high), and tested against a margin of "
            f"{parameters.expression_margin:g} levels."
        )
    if LOCATION in axes:
        where = ", in cores where the protein was detected," if EXPRESSION in axes else ""
        sentences.append(
            f"Location{where} was scored as the nuclear share (the probability of nuclear staining plus half "
            "that of mixed staining) and as the probability of mixed staining; each was tested against a "
            f"margin of {parameters.location_margin:g}, or "
            f"{SAME_LOCATION_FACTOR * parameters.location_margin:g} if the likeliest location was "
            "the same in both arms."
        )
    return sentences


def _testing_sentences(outcome: ScreenOutcome) -> list[str]:
    sentences = [
        "Tests were t-tests relative to a threshold (McCarthy and Smyth 2009), with a floor on the variance, "
        f"and needed {MIN_NORMAL_PATIENTS} normal and {MIN_CANCER_PATIENTS} cancer patients."
    ]
    antibodies = outcome.antibodies
    designs = antibodies.dropna(subset="p_value")["design"].value_counts()
    for design, words in (
        ("paired", "Tissues were paired by patient"),
        ("unpaired", "Arms were unpaired, with pooled variance,"),
    ):
        if design in designs:
            sentences.append(f"{words} for {counted(designs[design], 'antibody', 'antibodies')}.")
    if (outcome.patients["not_counted"] == NORMAL_ONLY).any():
        sentences.append("In unpaired tests, a patient with both tissues counted as normal only.")
    tested = antibodies.groupby("design")[["expression_p", "location_p"]].count()
    if (tested >= MIN_COMPARISONS_TO_POOL).any(axis=None):
        sentences.append("Variances were moderated across antibodies (Smyth 2004).")
    if scatter := outcome.slide_scatter:
        sizes = " and ".join(f"{scatter[axis.name]:.2f} {axis.unit}" for axis in AXES if axis.name in scatter)
        sentences.append(
            "An effect also had to exceed the variation between slides, which was estimated across "
            f"antibodies (standard deviation {sizes})."
        )
    return sentences


def _calling_sentences(outcome: ScreenOutcome) -> list[str]:
    after_triage = outcome.family > outcome.results["p_value"].count()
    return [
        "A protein’s tests were combined by Simes’s method, and P values were adjusted by the "
        f"Benjamini–Hochberg method over {counted(outcome.family, 'protein')}"
        f"{', including those that triage did not select' if after_triage else ''}.",
        f"Proteins with q ≤ {CANDIDATE_Q:g} were called candidates, and others with "
        f"P ≤ {SUGGESTIVE_P:g} suggestive.",
        "Effects are cancer minus normal, with 95% confidence intervals that are not adjusted for selection.",
    ]
