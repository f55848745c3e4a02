"""Patients as the unit of analysis: their mean scores, paired or unpaired design, and subgroups."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from atlas.files.columns import LOCATION_COLUMNS
from screening.statistics.axes import Axis
from screening.statistics.inference import Groups, ratio
from screening.statistics.parameters import (
    MATCHED_SHARE,
    MIN_CANCER_PATIENTS,
    MIN_NORMAL_PATIENTS,
    ScreenParameters,
)

DETECTED_LEVEL = 0.5
NORMAL_ONLY = "cancer core of a patient counted as normal"

MIN_SUBGROUP_PATIENTS = 3
MIN_SUBGROUP_SHARE = 0.1
MAX_SUBGROUP_SHARE = 2 / 3
# A slide effect shifts all patients, so a subgroup must differ from the rest by this share of a large change.
MIN_SUBGROUP_GAP = 0.8

_LOCATION = ["nuclear_share", *LOCATION_COLUMNS]
_PATIENT = ["assay", "is_cancer", "person"]


def is_undetected(scores: Any) -> Any:
    """Whether a core is unstained, and so has no location. Takes a table of cores or one core's mapping."""
    return (scores["level_score"] < DETECTED_LEVEL) | (scores["p_not_detected"] > 0.5)


def patient_means(cores: pd.DataFrame) -> pd.DataFrame:
    """Averages the cores of `usable_cores`, in its order, into a row per antibody, arm and patient."""
    # An image counts once however many rows it has. A row that names no image is a core of its own.
    starts_image = _starts_run(cores, [*_PATIENT, "image_code"]) | (cores["image"] == "").to_numpy()
    measures = ["level_score", "p_not_detected", *_LOCATION]
    images = cores[measures].groupby(starts_image.cumsum()).mean().reset_index(drop=True)
    images.loc[is_undetected(images), _LOCATION] = np.nan

    keys = cores.loc[starts_image, ["protein", *_PATIENT, "patient", "image"]].reset_index(drop=True)
    starts_patient = _starts_run(keys, _PATIENT)
    means = images[["level_score", *_LOCATION]].groupby(starts_patient.cumsum()).mean()
    patients = keys[starts_patient].drop(columns="image").reset_index(drop=True)
    patients[means.columns] = means.to_numpy()
    bounds = np.append(np.flatnonzero(starts_patient), len(keys))
    names = keys["image"].tolist()
    patients["cores"] = np.diff(bounds)
    patients["images"] = [
        ";".join(filter(None, names[start:end])) for start, end in pairwise(bounds.tolist())
    ]
    return patients


def _starts_run(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Marks each row that differs from the one before it in these columns."""
    return (np.diff(frame[columns].to_numpy(dtype=int), axis=0, prepend=-1) != 0).any(axis=1)


def assign_design(patients: pd.DataFrame, parameters: ScreenParameters) -> pd.DataFrame:
    """Adds `paired`, the antibody's design, and `not_counted`: why the design drops the patient, or ""."""
    in_both_arms = patients.duplicated(["assay", "person"], keep=False)
    matched_share = in_both_arms.groupby([patients["assay"], patients["is_cancer"]]).transform("mean")
    matched = matched_share.groupby(patients["assay"]).transform("min") >= MATCHED_SHARE
    paired = (matched & (parameters.design == "auto")) | (parameters.design == "paired")
    # An unpaired test of a matched cohort keeps both arms, or it would have no cancer patients left.
    normal_only = in_both_arms & patients["is_cancer"] & ~paired & ~matched
    reasons = np.select(
        [paired & ~in_both_arms, normal_only], ["no partner in a paired design", NORMAL_ONLY], ""
    )
    return patients.assign(paired=paired, not_counted="" if parameters.method == "paper" else reasons)


class Sample:
    """The patients with a score on one axis, grouped by antibody.

    The masks `normal`, `cancer` and `in_pair` have shape (rows,), and `paired` and `tested` (antibodies,).
    `preselected` says that triage chose the antibodies from many more because they seemed to change.
    """

    def __init__(self, patients: pd.DataFrame, axis: Axis, assays: int, *, preselected: bool) -> None:
        columns = ["assay", "person", "is_cancer", "paired", "level_score", "nuclear_share"]
        scored = patients.loc[
            (patients["not_counted"] == "") & patients[axis.score].notna(), columns + LOCATION_COLUMNS
        ]
        self.axis, self.preselected = axis, preselected
        self.rows = scored[~scored["paired"] | scored.duplicated(["assay", "person"], keep=False)]
        self.groups = Groups(self.rows["assay"].to_numpy(), assays)
        self.cancer = self.rows["is_cancer"].to_numpy()
        self.normal = ~self.cancer
        self.in_pair = self.rows["paired"].to_numpy()
        self.paired = self.groups.count(self.in_pair) > 0
        self.tested = (self.groups.count(self.normal) >= MIN_NORMAL_PATIENTS) & (
            self.groups.count(self.cancer) >= MIN_CANCER_PATIENTS
        )

    def values(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def changes(self, column: str, baseline: np.ndarray | None = None) -> np.ndarray:
        """Each value minus the patient's own normal value if paired, or else minus the baseline.

        `baseline` has shape (antibodies,), and defaults to the mean of the normal arm.
        """
        values = self.values(column)
        if baseline is None:
            baseline = self.groups.mean(values, self.normal)
        reference = baseline[self.groups.labels]
        # Both arms of a paired antibody hold the same patients in the same order.
        reference[self.in_pair & self.cancer] = values[self.in_pair & self.normal]
        return values - reference


def patient_changes(samples: list[Sample], parameters: ScreenParameters, patients: pd.Index) -> pd.DataFrame:
    """Each cancer patient's change on each axis, in its units, and `large_change` in words."""
    table = pd.DataFrame({"large_change": ""}, index=patients)
    for sample in samples:
        axis = sample.axis
        changes = pd.Series(_changes_from_median(sample), index=sample.rows.index)
        changes = changes[sample.cancer].reindex(patients)
        table[f"{axis.name}_change"] = changes
        for verb, sign in zip(axis.verbs, (1, -1), strict=True):
            earlier = table.loc[_is_large(changes * sign, axis, parameters), "large_change"]
            table.loc[earlier.index, "large_change"] = (earlier + f";{verb}").str.lstrip(";")
    return table


def find_subgroups(sample: Sample, parameters: ScreenParameters) -> pd.DataFrame:
    """Flags large changes in only some cancer patients, which hardly move a mean. This is not a test.

    Returns a row per flagged antibody and direction: `assay`, `subgroup` in words, and `subgroup_share`.
    """
    groups, axis, changes = sample.groups, sample.axis, _changes_from_median(sample)
    patients = groups.count(sample.cancer)
    found = []
    for verb, shifts in zip(axis.verbs, (changes, -changes), strict=True):
        large = _is_large(shifts, axis, parameters)
        count = groups.count(sample.cancer & large)
        share = ratio(count, patients)
        gap = groups.mean(shifts, sample.cancer & large) - groups.mean(shifts, sample.cancer & ~large)
        flagged = (
            (count >= MIN_SUBGROUP_PATIENTS)
            & (share >= MIN_SUBGROUP_SHARE)
            & (share <= MAX_SUBGROUP_SHARE)
            & (gap >= MIN_SUBGROUP_GAP * axis.large_change(parameters))
            & (share > 2 * groups.mean(large, sample.normal))
        )
        found += [
            (assay, f"{verb} in {count[assay]} of {patients[assay]} patients", share[assay])
            for assay in np.flatnonzero(flagged)
        ]
    types = {"assay": int, "subgroup": str, "subgroup_share": float}
    return pd.DataFrame(found, columns=list(types)).astype(types)


def summarise_subgroups(found: pd.DataFrame, result_row: np.ndarray, size: int) -> pd.DataFrame:
    """For each of `size` proteins or antibodies, the subgroups of the antibody that has the largest."""
    ordered = found.sort_values(["subgroup_share", "assay"], ascending=[False, True], kind="stable")
    by_assay = ordered.groupby("assay", sort=False).agg({"subgroup": "; ".join, "subgroup_share": "max"})
    by_result = by_assay.groupby(result_row[by_assay.index]).first().reindex(range(size))
    return by_result.assign(subgroup=by_result["subgroup"].fillna(""))


def _changes_from_median(sample: Sample) -> np.ndarray:
    """Unpaired patients are compared with the normal median, which is robust to one outlying donor."""
    normal = sample.rows[sample.normal].groupby("assay")[sample.axis.score].median()
    return sample.changes(sample.axis.score, normal.reindex(range(sample.groups.size)).to_numpy())


def _is_large(shifts: np.ndarray, axis: Axis, parameters: ScreenParameters) -> np.ndarray:
    return shifts >= axis.large_change(parameters) - 1e-9
