"""Writes a screen's tables, JSON and report."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from atlas.files.tables.writing import write_csv
from imaging.versions import RELEASE
from screening.report.context import ReportContext
from screening.report.page import all_left_out, render_report, summarise
from screening.statistics.screen import ScreenOutcome

JSON_FORMAT = 1
OUTPUT_FILES = ("results.csv", "antibodies.csv", "patients.csv", "results.json", "report.html")


def write_outputs(outcome: ScreenOutcome, scores: pd.DataFrame, context: ReportContext, folder: Path) -> None:
    """Writes the OUTPUT_FILES for the outcome of screening `scores`. It needs no Django settings."""
    page = render_report(outcome, scores, context)
    folder.mkdir(parents=True, exist_ok=True)
    results = rounded(outcome.results)
    write_csv(results, folder / "results.csv")
    write_csv(rounded(outcome.antibodies), folder / "antibodies.csv")
    write_csv(rounded(outcome.patients, decimals=4), folder / "patients.csv")
    document = {
        "format": JSON_FORMAT,
        "software": f"Markerlens {RELEASE}",
        "title": context.title,
        "source": context.source,
        "created": context.created.isoformat(),
        "simulated": context.simulated,
        "parameters": asdict(context.parameters),
        "provenance": dict(context.provenance),
        "left_out": all_left_out(outcome, context),
        "notes": list(context.notes),
        "corrected_over": outcome.family,
        "slide_scatter": outcome.slide_scatter,
        "summary": summarise(results),
        "results": records(results),
    }
    (folder / "results.json").write_text(
        json.dumps(document, ensure_ascii=False, allow_nan=False), "utf-8", "replace"
    )
    (folder / "report.html").write_text(page, "utf-8", "replace")


def rounded(table: pd.DataFrame, decimals: int = 6) -> pd.DataFrame:
    """Rounds scores and effects. P and q values keep every digit."""
    numbers = table.select_dtypes(float).columns
    scores = numbers[~numbers.str.contains(r"^paper_|_p$|_value$")]
    return table.assign(**dict((table[scores].round(decimals) + 0.0).items()))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON values, with None for NaN."""
    names, rows = table.columns.tolist(), table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]
