"""The close look at each leading protein: its figures, its patients and its cores."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from screening.report import formats
from screening.report.context import ReportContext
from screening.report.patient_plot import patients_svg
from screening.statistics.axes import AXES, EXPRESSION, LOCATION
from screening.statistics.screen import ScreenOutcome

MAX_CANDIDATES = 20
# Suggestive proteins fill the list up to this length.
MIN_LEADERS = 6
MAX_SUBGROUPS = 6
MAX_ANTIBODIES = 3
CORES_PER_ARM = 3


def choose_leaders(results: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The proteins that get a card for their call, and those that get one for a subgroup."""
    candidates = results[results["call"] == "candidate"][:MAX_CANDIDATES]
    suggestive = results[results["call"] == "suggestive"][: max(0, MIN_LEADERS - len(candidates))]
    leaders = pd.concat([candidates, suggestive])
    others = results[results["subgroup"] != ""].drop(index=leaders.index, errors="ignore")
    return leaders, others.sort_values("subgroup_share", ascending=False, kind="stable")[:MAX_SUBGROUPS]


def build_cards(
    proteins: pd.DataFrame, outcome: ScreenOutcome, scores: pd.DataFrame, context: ReportContext
) -> list[dict[str, Any]]:
    genes = proteins["gene"]
    patients = outcome.patients[outcome.patients["gene"].isin(genes)].query("not_counted == ''")
    antibodies = outcome.antibodies[outcome.antibodies["gene"].isin(genes)]
    cores = scores[scores["gene"].isin(genes)]
    return [
        _card(row, *(table[table["gene"] == row.gene] for table in (antibodies, patients, cores)), context)
        for row in proteins.itertuples()
    ]


def _card(
    row: Any, antibodies: pd.DataFrame, patients: pd.DataFrame, cores: pd.DataFrame, context: ReportContext
) -> dict[str, Any]:
    shown = (
        antibodies.sort_values("subgroup_share", ascending=False) if row.call == "no_evidence" else antibodies
    )
    return {
        "row": row,
        "call": formats.CALL_WORDS[row.call],
        "facts": [(name, words) for name, words in _facts(row, context) if words],
        "panels": [
            _panel(antibody, patients[patients["antibody"] == antibody.antibody], cores, context)
            for antibody in shown[:MAX_ANTIBODIES].itertuples()
        ],
        "more_antibodies": max(0, len(antibodies) - MAX_ANTIBODIES),
    }


def _facts(row: Any, context: ReportContext) -> list[tuple[str, str]]:
    def effect(axis: str) -> str:
        size, low, high = (getattr(row, f"{axis}_{part}") for part in ("effect", "low", "high"))
        return formats.interval(low, high) and f"{formats.signed(size)} ({formats.interval(low, high)})"

    design = "" if row.design == "images" else f", {row.design}"
    return [
        ("Expression, levels", effect("expression")),
        ("Nuclear share", effect("location")),
        ("Mixed location", formats.signed(row.mixed_effect) if row.type in ("location", "both") else ""),
        ("P; q", f"{formats.probability(row.p_value)}; {formats.probability(row.q_value)}"),
        ("Papers’ P", formats.probability(row.paper_p) if context.parameters.method != "paper" else ""),
        ("Patients", f"{row.normal_patients} normal, {row.cancer_patients} cancer{design}"),
        ("Patients changed", "" if np.isnan(row.changed_share) else f"{row.changed_share:.0%}"),
        ("Subgroup", row.subgroup),
        ("Antibodies", f"{row.antibodies}; {row.agreement}".rstrip("; ") if row.antibodies > 1 else ""),
        ("Atlas reliability", row.reliability),
        ("In fluorescence", context.fluorescence.get(row.gene, "")),
    ]


def _panel(
    antibody: Any, patients: pd.DataFrame, cores: pd.DataFrame, context: ReportContext
) -> dict[str, Any]:
    plots = [
        patients_svg(patients.dropna(subset=axis.score), axis, paired=antibody.design == "paired")
        for axis in AXES
        if patients[axis.score].notna().any()
    ]
    by_location = antibody.type == "location" or "nuclear" in antibody.subgroup
    ordered = patients.sort_values((LOCATION if by_location else EXPRESSION).score, kind="stable")
    arms = {
        condition: _thumbnails(ordered[ordered["condition"] == condition], cores, context.thumbnail)
        for condition in ("normal", "cancer")
        if context.thumbnail
    }
    return {
        "antibody": antibody.antibody or "not named",
        "verdict": antibody.reason or f"P {formats.probability(antibody.p_value)}",
        "plots": plots,
        "arms": arms if any(arms.values()) else {},
    }


def _thumbnails(
    patients: pd.DataFrame, cores: pd.DataFrame, thumbnail: Callable[[str], bytes | None]
) -> list[dict[str, str]]:
    """A core each from the lowest, the middle and the highest patient, so that none is picked for its looks."""
    places = np.unique(np.linspace(0, len(patients) - 1, min(CORES_PER_ARM, len(patients))).round())
    shown = []
    for patient in patients.iloc[places.astype(int)].itertuples():
        # A name may itself hold a semicolon, so the list of counted images is searched and not split.
        names = sorted(cores.loc[cores["patient"] == patient.patient, "image"].dropna().astype(str))
        pictures = (
            (name, thumbnail(name)) for name in names if name and f";{name};" in f";{patient.images};"
        )
        name, picture = next((pair for pair in pictures if pair[1]), ("", None))
        if picture:
            shown.append(
                {"patient": patient.patient, "name": name, "data": base64.b64encode(picture).decode()}
            )
    return shown
