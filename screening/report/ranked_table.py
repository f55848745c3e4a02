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
                (formats.CALL_WORDS[row.call], row.type, row.rank),
                (row.direction, _remarks(row, axes), row.direction or None),
                *(_effect(row, axis) for axis in axes),
                _probability(row.p_value, row.q_value),
                *[_probability(row.paper_p)] * beside_paper,
                _patients(row),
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
    if row.call == "no_evidence":
        limits = [
            f"{limit:.2f} {axis.unit}"
            for axis in axes
            if (limit := getattr(row, f"{axis.name}_detectable")) <= axis.top
        ]
        if row.design != "images":
            remarks.append(
                f"could have shown a change of {' or '.join(limits)}"
                if limits
                else "too noisy to show any change"
            )
    return " · ".join(filter(None, remarks))


def _effect(row: Any, axis: Axis) -> tuple[str, str, float | None]:
    effect, low, high = (getattr(row, f"{axis.name}_{part}") for part in ("effect", "low", "high"))
    return (
        formats.signed(effect),
        formats.interval(low, high),
        None if math.isnan(effect) else round(effect, 3),
    )


def _probability(p: float, q: float = math.nan) -> tuple[str, str, float | None]:
    if math.isnan(p):
        return "", "", None
    return formats.probability(p), "" if math.isnan(q) else f"q {formats.probability(q)}", float(f"{p:.3g}")


def _patients(row: Any) -> tuple[str, str, int]:
    pairs = row.design == "paired" and row.normal_patients == row.cancer_patients
    counts = f"{row.cancer_patients} pairs" if pairs else f"{row.normal_patients} / {row.cancer_patients}"
    return (
        counts,
        "" if math.isnan(row.changed_share) else f"{row.changed_share:.0%} changed",
        row.cancer_patients,
    )
