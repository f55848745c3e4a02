"""report.html."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from django.template import Context, Engine, Library
from django.utils.safestring import SafeString

from imaging.versions import RELEASE
from screening.report.cards import build_cards, choose_leaders, within_budget
from screening.report.context import ReportContext
from screening.report.formats import CALL_WORDS
from screening.report.methods_text import methods_paragraph
from screening.report.overview_plots import arms_svg, effects_svg, volcano_svg
from screening.report.ranked_table import PAGE_ROWS, ranked_table
from screening.report.summary import summarise
from screening.statistics.axes import AXES
from screening.statistics.screen import ScreenOutcome

MAX_NOTES = 20

register = Library()
register.filter("thousands", lambda count: f"{count:,}")


def all_left_out(outcome: ScreenOutcome, context: ReportContext) -> dict[str, int]:
    """Cores dropped before or by the screen, the commonest reason first."""
    return {
        reason: int(count)
        for reason, count in (Counter(context.left_out) + Counter(outcome.left_out)).most_common()
    }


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
    table = ranked_table(results, axes, method=parameters.method, anchors=anchors)
    summary = summarise(results)
    left_out = all_left_out(outcome, context)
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
        "headliners": leaders[leaders["call"] == "candidate"][:3].to_dict("records"),
        "leaders": build_cards(leaders, outcome, scores, context),
        "subgroups": build_cards(subgroups, outcome, scores, context),
        "columns": table["columns"],
        "first_rows": [
            row | {"cells": list(zip(row["cells"], table["columns"], strict=True))}
            for row in table["rows"][:PAGE_ROWS]
        ],
        "table_data": _script_json(table),
        "left_out": list(left_out.items()),
        "left_out_total": sum(left_out.values()),
        "notes": context.notes[:MAX_NOTES],
        "more_notes": max(0, len(context.notes) - MAX_NOTES),
        "provenance": list(context.provenance.items()),
        "methods": methods_paragraph(outcome, context, axes),
        "uses_atlas": uses_atlas,
        "repeated_rows": len(scores) - sum(outcome.left_out.values()) - cores if is_paper else 0,
    }
    # With its own engine and no localisation, the report needs no Django settings.
    engine = Engine(dirs=[str(Path(__file__).with_name("templates"))], builtins=[__name__])
    return engine.get_template("report.html").render(Context(values, use_l10n=False))


def _script_json(data: dict[str, Any]) -> SafeString:
    """Without a `<`, no text can end the script element that holds it."""
    return SafeString(json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c"))
