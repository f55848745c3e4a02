"""The ranked table's cells. The page shows a few rows and holds all of them as data."""

import math
from typing import Any

import pandas as pd

from screening.report import formats
from screening.statistics.axes import Axis

PAGE_ROWS = 50


def ranked_table(
    results: pd.DataFrame, axes: list[Axis], *, method: str, anchors: dict[str, str]
) -> dict[str, Any]:
    """Columns, and rows whose cells are (text, small print, value to sort by)."""
    numbers = {"P": "p_value", "q": "q_value"} | ({} if method == "paper" else {"Papers’ P": "paper_p"})
    columns = [
        ("Rank", "number"),
        ("Protein", "protein"),
        ("Call", "call"),
        ("Change", "change"),
        *(("Expression" if axis.name == "expression" else "Nuclear share", "number") for axis in axes),
        *((title, "number") for title in numbers),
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
                (formats.CALL_WORDS[row.call], row.type, row.rank),
                (row.direction, _remarks(row, axes), row.direction or None),
                *(_effect(row, axis) for axis in axes),
                *(_probability(getattr(row, column)) for column in numbers.values()),
                (
                    f"{row.normal_patients} / {row.cancer_patients}",
                    "paired" * (row.design == "paired"),
                    row.cancer_patients,
                ),
            ],
        }
        for row in results.itertuples()
    ]
    return {"columns": columns, "rows": rows, "page_rows": PAGE_ROWS}


def _remarks(row: Any, axes: list[Axis]) -> str:
    remarks = [row.reason, row.subgroup and f"subgroup: {row.subgroup}"]
    if row.antibodies > 1 and row.agreement not in ("", "one antibody"):
        remarks.append(f"antibodies {row.agreement}")
    if row.reliability:
        remarks.append(f"reliability {row.reliability}")
    if row.call == "no_evidence":
        limits = [
            f"{limit:.2f} {axis.unit}"
            for axis in axes
            if (limit := getattr(row, f"{axis.name}_detectable")) <= axis.top
        ]
        if row.design != "images":
            remarks.append(
                f"could have shown {' or '.join(limits)}" if limits else "too noisy to show any change"
            )
    return " · ".join(filter(None, remarks))


def _effect(row: Any, axis: Axis) -> tuple[str, str, float | None]:
    effect, low, high = (getattr(row, f"{axis.name}_{part}") for part in ("effect", "low", "high"))
    return (
        formats.signed(effect),
        formats.interval(low, high),
        None if math.isnan(effect) else round(effect, 3),
    )


def _probability(value: float) -> tuple[str, str, float | None]:
    return formats.probability(value), "", None if math.isnan(value) else float(f"{value:.3g}")
