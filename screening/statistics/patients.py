"""From cores to patients, who are the samples, and the design that compares them."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from screening.scores.reading import LOCATION_COLUMNS
from screening.statistics.parameters import MATCHED_SHARE, ScreenParameters

DETECTED_LEVEL = 0.5
NORMAL_ONLY = "cancer core of a patient counted as normal"
_LOCATION = ["nuclear_share", *LOCATION_COLUMNS]
_PATIENT = ["assay", "is_cancer", "person"]


def is_undetected(scores: Any) -> Any:
    """Of a table of cores, or of one core's numbers by column. Such a core's location does not count."""
    return (scores["level_score"] < DETECTED_LEVEL) | (scores["p_not_detected"] > 0.5)


def patient_means(cores: pd.DataFrame) -> pd.DataFrame:
    """A row per antibody, arm and patient. The cores are sorted as `usable_cores` leaves them."""
    # An image counts once however many rows it has. A row that names no image is a core of its own.
    starts_image = _starts_run(cores, [*_PATIENT, "picture"]) | (cores["image"] == "").to_numpy()
    measures = ["level_score", "p_not_detected", *_LOCATION]
    images = cores[measures].groupby(starts_image.cumsum()).mean().reset_index(drop=True)
    images.loc[is_undetected(images), _LOCATION] = np.nan

    owners = cores.loc[starts_image, ["protein", *_PATIENT, "patient", "image"]].reset_index(drop=True)
    starts_patient = _starts_run(owners, _PATIENT)
    means = images[["level_score", *_LOCATION]].groupby(starts_patient.cumsum()).mean()
    patients = owners[starts_patient].drop(columns="image").reset_index(drop=True)
    patients[means.columns] = means.to_numpy()
    bounds = np.append(np.flatnonzero(starts_patient), len(owners))
    names = owners["image"].tolist()
    patients["cores"] = np.diff(bounds)
    patients["images"] = [
        ";".join(filter(None, names[start:end])) for start, end in pairwise(bounds.tolist())
    ]
    return patients


def _starts_run(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return (np.diff(frame[columns].to_numpy(dtype=int), axis=0, prepend=-1) != 0).any(axis=1)


def assign_design(patients: pd.DataFrame, parameters: ScreenParameters) -> pd.DataFrame:
    """Adds `paired`, the design of the patient's antibody, and `not_counted`, a reason or ""."""
    in_both_arms = patients.duplicated(["assay", "person"], keep=False)
    matched_share = in_both_arms.groupby([patients["assay"], patients["is_cancer"]]).transform("mean")
    matched = matched_share.groupby(patients["assay"]).transform("min") >= MATCHED_SHARE
    paired = (matched & (parameters.design == "auto")) | (parameters.design == "paired")
    # A matched cohort that is told not to pair keeps both arms: dropping one would leave nothing to compare.
    normal_only = in_both_arms & patients["is_cancer"] & ~paired & ~matched
    reasons = np.select(
        [paired & ~in_both_arms, normal_only],
        ["no partner in a paired design", NORMAL_ONLY],
        "",
    )
    return patients.assign(paired=paired, not_counted="" if parameters.method == "paper" else reasons)
