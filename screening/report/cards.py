"""The report's card for each leading protein: its statistics, its patients and pictures of its cores."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from screening.report import formats
from screening.report.context import ReportContext
from screening.report.plots import patients_svg
from screening.statistics.axes import AXES, EXPRESSION, LOCATION
from screening.statistics.parameters import FOUND
from screening.statistics.screen import ScreenOutcome

MAX_CANDIDATES = 20
# Suggestive proteins fill the list up to this length.
MIN_LEADERS = 6
MAX_SUBGROUPS = 6
MAX_ANTIBODIES = 3
CORES_PER_ARM = 3
PICTURE_BYTES = 10_000_000


def within_budget(thumbnail: Callable[[str], bytes | None]) -> Callable[[str], bytes | None]:
    """Wraps `thumbnail` to give no more pictures after PICTURE_BYTES, which limits the page's size."""
    spent = 0

    def limited(image: str) -> bytes | None:
        nonlocal spent
        picture = thumbnail(image) if spent < PICTURE_BYTES else None
        spent += len(picture or b"")
        return picture

    return limited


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
    return [_card(row, (antibodies, patients, cores), context) for row in proteins.itertuples()]


def _card(row: Any, tables: tuple[pd.DataFrame, ...], context: ReportContext) -> dict[str, Any]:
    antibodies, patients, cores = (table[table["gene"] == row.gene] for table in tables)
    shown = antibodies if row.call in FOUND else antibodies.sort_values("subgroup_share", ascending=False)
    return {
        "row": row,
        "call": formats.CALL_WORDS[row.call],
        "headline": row.subgroup if row.subgroup and row.call not in FOUND else row.direction,
        "cautions": cautions(row),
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
    led_by_mixed = row.type in ("location", "both") and abs(row.mixed_effect) > abs(row.location_effect)
    return [
        ("Expression, levels", effect("expression")),
        ("Nuclear share", effect("location")),
        ("Probability of mixed", formats.signed(row.mixed_effect) if led_by_mixed else ""),
        ("P", formats.p_and_q(row.p_value, row.q_value)),
        ("Papers’ P", formats.probability(row.paper_p) if context.parameters.method != "paper" else ""),
        ("Patients", f"{row.normal_patients} normal, {row.cancer_patients} cancer{design}"),
        ("Strongest test", formats.fewer_patients(row)),
        ("Changed in", "" if np.isnan(row.changed_share) else f"{row.changed_share:.0%} of cancer patients"),
        ("Subgroup", row.subgroup),
        ("Antibodies", _antibodies(row) if row.antibodies > 1 else ""),
        ("Atlas reliability", row.reliability),
        ("In fluorescence", context.fluorescence.get(row.gene, "")),
    ]


def _antibodies(row: Any) -> str:
    remark = {"": "", "one antibody": ", only one with enough patients"}.get(row.agreement)
    return f"{row.antibodies}{f', which {row.agreement}' if remark is None else remark}"


def cautions(row: Any) -> list[str]:
    """Weaknesses of the evidence for one row of the results."""
    normal, cancer = row.leading_normal_patients, row.leading_cancer_patients
    weaknesses = {
        "its antibodies point in opposite directions": row.agreement == "conflict",
        "not every antibody shows the change": row.agreement == "partly agree",
        "the evidence comes from one antibody": row.antibodies == 1 or row.agreement == "one antibody",
        f"only {formats.counted(normal, 'normal patient')}": normal < 3,
        f"only {formats.counted(cancer, 'cancer patient')}": cancer < 5,
        "the Atlas grades its staining as uncertain": row.reliability == "uncertain",
    }
    return [words for words, applies in weaknesses.items() if applies]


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
    """A core each from the patients with the lowest, median and highest score, to avoid selection bias."""
    indices = np.unique(np.linspace(0, len(patients) - 1, min(CORES_PER_ARM, len(patients))).round())
    shown = []
    for patient in patients.iloc[indices.astype(int)].itertuples():
        # A name may itself hold a semicolon, so the list of counted images is searched and not split.
        names = sorted(cores.loc[cores["patient"] == patient.patient, "image"].dropna().astype(str))
        for name in names:
            if name and f";{name};" in f";{patient.images};" and (picture := thumbnail(name)):
                data = base64.b64encode(picture).decode()
                shown.append({"patient": patient.patient, "name": name, "data": data})
                break
    return shown
