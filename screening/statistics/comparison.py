"""The default test of one axis, for every antibody."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.arms import Groups, paired_difference, unpaired_difference
from screening.statistics.axes import LOCATION, Axis
from screening.statistics.parameters import MIN_CANCER_PATIENTS, MIN_NORMAL_PATIENTS, ScreenParameters

# Real relocations mostly enter or leave the mixed class, which the nuclear share counts only by half.
MIXED_CLASS_WEIGHT = 2 / 3


class Sample:
    """The patients who count on one axis, grouped by antibody."""

    def __init__(self, patients: pd.DataFrame, axis: Axis, assays: int) -> None:
        columns = ["assay", "person", "is_cancer", "paired", "level_score", "nuclear_share"]
        scored = patients.loc[
            (patients["not_counted"] == "") & patients[axis.score].notna(), columns + LOCATION.probabilities
        ]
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

    def changes(self, column: str, typical: np.ndarray | None = None) -> np.ndarray:
        """Each value less the patient's own normal if paired, else less the normal arm's mean or `typical`."""
        values = self.values(column)
        reference = (self.groups.mean(values, self.normal) if typical is None else typical)[
            self.groups.labels
        ]
        # Both arms of a paired antibody hold the same patients in the same order.
        reference[self.in_pair & self.cancer] = values[self.in_pair & self.normal]
        return values - reference


def compare_arms(sample: Sample, axis: Axis, parameters: ScreenParameters) -> pd.DataFrame:
    """A row per antibody. `size` and `assured` are shares of the axis's range, for ranking."""
    margin = axis.margin(parameters)
    groups = sample.groups
    test = _margin_test(sample, axis.score, axis, margin)
    changes = sample.changes(axis.score)
    towards_effect = changes * np.where(test["effect"] < 0, -1, 1)[groups.labels]
    test["changed_share"] = groups.mean(towards_effect > margin, sample.cancer)
    test["score_weight"] = 1.0
    if axis is LOCATION:
        mixed = _margin_test(sample, "p_both", axis, margin)
        test["slide_p"] = test["slide_p"].where(test["p"] <= mixed["p"], mixed["slide_p"])
        test["p"] = inference.weighted_simes(mixed["p"].to_numpy(), test["p"].to_numpy(), MIXED_CLASS_WEIGHT)
        test["score_weight"] = 1 - MIXED_CLASS_WEIGHT
        test["assured"] = np.maximum(test["assured"], mixed["assured"] / 2)
        test["mixed_effect"] = mixed["effect"]
        distances = sum(np.abs(sample.changes(column)) for column in axis.probabilities) / 2
    else:
        distances = np.abs(changes) / axis.top
    test["size"] = groups.mean(distances, sample.cancer)
    test.loc[~sample.tested] = np.nan
    for arm, members in (("normal", sample.normal), ("cancer", sample.cancer)):
        test[f"{arm}_count"] = groups.count(members)
        test[f"{arm}_mean"] = groups.mean(sample.values(axis.score), members)
        test[f"{arm}_class"] = _typical_class(sample, axis, members)
    return test


def _margin_test(sample: Sample, column: str, axis: Axis, margin: float) -> pd.DataFrame:
    groups = sample.groups
    effect, error, freedom, slides = np.full((4, groups.size), np.nan)
    for uses, difference in (
        (~sample.paired, unpaired_difference(groups, sample.values(column), sample.normal, sample.cancer)),
        (sample.paired, paired_difference(groups, sample.changes(column), sample.cancer)),
    ):
        rows = uses & sample.tested
        variance, freedom[rows] = inference.share_variance(
            difference.variance[rows], difference.freedom[rows]
        )
        effect[rows] = difference.effect[rows]
        error[rows] = np.sqrt(np.maximum(variance, axis.least_deviation**2) * difference.scale[rows])
        slides[rows] = inference.slide_deviation(effect[rows], error[rows], margin)
    half = inference.half_interval(error, freedom)
    return pd.DataFrame(
        {
            "effect": effect,
            "low": np.maximum(effect - half, -axis.top),
            "high": np.minimum(effect + half, axis.top),
            "error": error,
            "freedom": freedom,
            "slides": slides,
            "p": inference.margin_p(effect, error, freedom, margin),
            "slide_p": inference.slide_p(effect, error, slides),
            "assured": np.maximum(np.abs(effect) - half, 0) / axis.top,
        }
    )


def _typical_class(sample: Sample, axis: Axis, members: np.ndarray) -> np.ndarray:
    """The nearest level or the likeliest location, as a place in `axis.classes`; NaN for an empty arm."""
    if axis is not LOCATION:
        return np.floor(sample.groups.mean(sample.values(axis.score), members) + 0.5)
    means = np.array([sample.groups.mean(sample.values(column), members) for column in axis.probabilities])
    return np.where(sample.groups.count(members) > 0, means.argmax(axis=0), np.nan)
