"""The published test (Xue et al. 2020 and 2022): a t-test per probability, with every row as a sample."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.inference import Groups, MeanDifference, unpaired_difference

# A smaller difference or standard error is floating-point error in a constant column.
ROUNDING = 1e-12


def paper_tests(cores: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    """Runs an equal-variance t-test on each class probability, with no correction for multiple testing.

    `groups` assigns each core to a protein or an antibody. Returns a row per group: `paper_p` is the smallest
    P, effects are in their axis's units, and each arm's class is the majority vote of its images.
    """
    columns: dict[str, np.ndarray] = {}
    for axis in AXES:
        columns |= _test_axis(cores, groups, axis)
    expression_p, location_p = columns["paper_expression_p"], columns["paper_location_p"]
    smallest = np.fmin(expression_p, location_p)
    location_leads = np.isnan(expression_p) | (location_p < expression_p)
    return pd.DataFrame(columns).assign(
        paper_p=smallest,
        leading_axis=np.where(location_leads, LOCATION.name, EXPRESSION.name),
        p_value=smallest,
        expression_p=expression_p,
        location_p=location_p,
        design="images",
        reason=np.where(np.isnan(smallest), "needs an image in each arm, and three in all", ""),
    )


def _test_axis(cores: pd.DataFrame, groups: Groups, axis: Axis) -> dict[str, np.ndarray]:
    is_cancer = cores["is_cancer"].to_numpy()

    def difference(column: str) -> MeanDifference:
        values = cores[column].to_numpy()
        scored = ~np.isnan(values)
        return unpaired_difference(groups, values, scored & ~is_cancer, scored & is_cancer)

    columns = {f"paper_{column}": _t_test(difference(column)) for column in axis.probabilities}
    smallest = np.fmin.reduce(list(columns.values()))
    score = difference(axis.score)
    columns[f"paper_{axis.name}_p"] = np.where(np.isnan(smallest), _t_test(score), smallest)
    half_width = inference.interval_half_width(np.sqrt(score.variance * score.size_factor), score.df)
    columns |= {
        f"{axis.name}_effect": score.effect,
        f"{axis.name}_low": np.maximum(score.effect - half_width, -axis.top),
        f"{axis.name}_high": np.minimum(score.effect + half_width, axis.top),
    }

    scores, probabilities = cores[axis.score].to_numpy(), cores[axis.probabilities].to_numpy()
    classes = np.where(np.isnan(probabilities[:, 0]), np.floor(scores + 0.5), probabilities.argmax(axis=1))
    for arm, members in (("normal", ~is_cancer), ("cancer", is_cancer)):
        members = members & ~np.isnan(scores)
        mean = groups.mean(scores, members)
        votes = np.array([groups.count(members & (classes == index)) for index in range(len(axis.classes))])
        # A tied vote goes to the class that is nearest the arm's mean score.
        distance = np.abs(np.linspace(0, 1, len(axis.classes))[:, None] - mean / axis.top)
        columns[f"{axis.name}_{arm}_mean"] = mean
        columns[f"{axis.name}_{arm}_class"] = np.where(
            np.isnan(mean), np.nan, (votes - distance / 2).argmax(axis=0)
        )
    return columns


def _t_test(difference: MeanDifference) -> np.ndarray:
    se = np.maximum(np.sqrt(difference.variance * difference.size_factor), ROUNDING)
    effect = np.where(np.abs(difference.effect) < ROUNDING, 0, difference.effect)
    return inference.margin_p(effect, se, difference.df, 0)
