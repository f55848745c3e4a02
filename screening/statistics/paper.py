"""The published test (Xue et al. 2020 and 2022): a t-test per probability, with every row as a sample."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.arms import Difference, Groups, unpaired_difference
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis

# Below this, a difference or a deviation is the rounding of a constant column.
ROUNDING = 1e-12


def paper_tests(cores: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    """A row per group, with `paper_p` the smallest P of any probability, and each arm's class by vote."""
    columns: dict[str, np.ndarray] = {}
    for axis in AXES:
        columns |= _test_axis(cores, groups, axis)
    expression_p, location_p = columns["paper_expression_p"], columns["paper_location_p"]
    tests = pd.DataFrame(columns).assign(
        paper_p=np.fmin(expression_p, location_p),
        leading_axis=np.where(
            np.isnan(expression_p) | (location_p < expression_p), LOCATION.name, EXPRESSION.name
        ),
    )
    return tests.assign(
        p_value=tests["paper_p"],
        expression_p=expression_p,
        location_p=location_p,
        design="images",
        reason=np.where(tests["paper_p"].isna(), "needs an image in each arm, and three in all", ""),
    )


def _test_axis(cores: pd.DataFrame, groups: Groups, axis: Axis) -> dict[str, np.ndarray]:
    is_cancer = cores["is_cancer"].to_numpy()

    def difference(column: str) -> Difference:
        values = cores[column].to_numpy()
        return unpaired_difference(
            groups, values, ~np.isnan(values) & ~is_cancer, ~np.isnan(values) & is_cancer
        )

    columns = {f"paper_{column}": _t_test(difference(column)) for column in axis.probabilities}
    smallest = np.fmin.reduce(list(columns.values()))
    score = difference(axis.score)
    columns[f"paper_{axis.name}_p"] = np.where(np.isnan(smallest), _t_test(score), smallest)
    half = inference.half_interval(np.sqrt(score.variance * score.scale), score.freedom)
    columns |= {
        f"{axis.name}_effect": score.effect,
        f"{axis.name}_low": np.maximum(score.effect - half, -axis.top),
        f"{axis.name}_high": np.minimum(score.effect + half, axis.top),
    }

    scores, probabilities = cores[axis.score].to_numpy(), cores[axis.probabilities].to_numpy()
    classes = np.where(np.isnan(probabilities[:, 0]), np.floor(scores + 0.5), probabilities.argmax(axis=1))
    for arm, members in (("normal", ~is_cancer), ("cancer", is_cancer)):
        members = members & ~np.isnan(scores)
        mean = groups.mean(scores, members)
        votes = np.array([groups.count(members & (classes == place)) for place in range(len(axis.classes))])
        # A tied vote goes to the class that is nearest the arm's mean score.
        distance = np.abs(np.linspace(0, 1, len(axis.classes))[:, None] - mean / axis.top)
        columns[f"{axis.name}_{arm}_mean"] = mean
        columns[f"{axis.name}_{arm}_class"] = np.where(
            np.isnan(mean), np.nan, (votes - distance / 2).argmax(axis=0)
        )
    return columns


def _t_test(difference: Difference) -> np.ndarray:
    error = np.maximum(np.sqrt(difference.variance * difference.scale), ROUNDING)
    effect = np.where(np.abs(difference.effect) < ROUNDING, 0, difference.effect)
    return inference.margin_p(effect, error, difference.freedom, 0)
