"""One P value for a protein, or for an antibody, from the tests of its axes and antibodies."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.parameters import (
    MIN_CANCER_PATIENTS,
    MIN_NORMAL_PATIENTS,
    SUGGESTIVE_P,
    ScreenParameters,
)

_SHOWN = ["effect", "low", "high", "normal_mean", "cancer_mean", "normal_class", "cancer_class"]


def combine_tests(
    tests: dict[str, pd.DataFrame], assays: pd.DataFrame, owners: np.ndarray, parameters: ScreenParameters
) -> pd.DataFrame:
    """A row per owner, by Bonferroni over the tests run. `owners` gives each antibody's row.

    Each axis reports the antibody with its smallest P, and the axis with the smaller P leads.
    """
    on_axis = {name: test["p"].notna().groupby(owners).transform("sum") for name, test in tests.items()}
    in_all = sum(on_axis.values())
    best = {}
    for axis in AXES:
        test = tests[axis.name].join(assays[["antibody", "design"]]).assign(owner=owners)
        best[axis.name] = _best_of_axis(test, axis, axis.margin(parameters), on_axis[axis.name], in_all)

    expression, location = best[EXPRESSION.name], best[LOCATION.name]
    location_leads = location["combined_p"].fillna(2) < expression["combined_p"].fillna(2)
    lead = expression.mask(location_leads, location[expression.columns], axis=0)
    combined = lead[["design", "changed_share", "agreement"]].assign(
        p_value=lead["combined_p"],
        leading_axis=np.where(location_leads, LOCATION.name, EXPRESSION.name),
        mixed_effect=location["mixed_effect"],
        assured=expression["assured"].fillna(0) + location["assured"].fillna(0),
        size=expression["size"].fillna(0) + location["size"].fillna(0),
        reason=_shortfall(expression, location).where(lead["combined_p"].isna(), ""),
    )
    for name, rows in best.items():
        for column in (*_SHOWN, "p", "detectable", "antibody"):
            combined[f"{name}_{column}"] = rows[column]
        combined[f"{name}_antibody"] = rows["antibody"].where(rows["p"].notna(), "")
    return combined


def _best_of_axis(
    test: pd.DataFrame, axis: Axis, margin: float, on_axis: pd.Series, in_all: pd.Series
) -> pd.DataFrame:
    # The slide check only ever raises a P that is already valid, so it needs no correction for the axes.
    slide_p = test["slide_p"] * on_axis
    test["combined_p"] = np.maximum(test["p"] * in_all, slide_p).clip(upper=1)
    test["own_p"] = test["p"]
    test["p"] = np.maximum(test["p"] * on_axis, slide_p).clip(upper=1)

    error, freedom = test["error"].to_numpy(), test["freedom"].to_numpy()
    alpha = (SUGGESTIVE_P * test["score_weight"] / in_all).to_numpy()
    past_slides = inference.half_interval(np.hypot(error, test["slides"]), np.inf, SUGGESTIVE_P / on_axis)
    test["detectable"] = np.maximum(
        inference.smallest_shown(error, freedom, margin, alpha), past_slides * (test["slides"] > 0)
    )

    test["patients"] = -np.minimum(
        test["normal_count"] / MIN_NORMAL_PATIENTS, test["cancer_count"] / MIN_CANCER_PATIENTS
    )
    best = test.sort_values(["owner", "combined_p", "own_p", "patients"]).drop_duplicates("owner")
    best = best.set_index("owner")
    by_owner = test.groupby("owner")
    return best.assign(
        detectable=by_owner["detectable"].min(),
        size=by_owner["size"].mean(),
        agreement=_agreement(test, margin),
    )


def _agreement(test: pd.DataFrame, margin: float) -> np.ndarray:
    """Whether the tested antibodies' effects pass the margin in the same direction."""
    moves = (np.sign(test["effect"]) * (test["effect"].abs() > margin)).groupby(test["owner"])
    tested, spread = moves.count(), moves.max() - moves.min()
    return np.select(
        [tested == 0, tested == 1, spread == 0, spread == 1],
        ["", "one antibody", "agree", "partly agree"],
        "conflict",
    )


def _shortfall(expression: pd.DataFrame, location: pd.DataFrame) -> pd.Series:
    """Why nothing was tested, from the antibody and axis that came nearest."""
    counts = ["normal_count", "cancer_count"]
    nearer = location[counts].sum(axis=1) > expression[counts].sum(axis=1)
    normal, cancer = (expression[count].mask(nearer, location[count]).astype(str) for count in counts)
    unpaired = (
        f"needs {MIN_NORMAL_PATIENTS} normal and {MIN_CANCER_PATIENTS} cancer patients with one antibody; has "
        + normal
        + " and "
        + cancer
    )
    paired = f"needs {MIN_CANCER_PATIENTS} patients with both tissues for a paired test; has " + cancer
    return unpaired.mask(expression["design"] == "paired", paired)
