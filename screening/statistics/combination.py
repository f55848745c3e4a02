"""One P value for a protein, or for an antibody, from the tests of its axes and antibodies."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.axes import AXES, EXPRESSION, LOCATION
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
    """A row per owner, by Simes's rule over the tests run. `owners` gives each antibody's row.

    Each axis reports the antibody with its smallest P, and the axis with the smaller P leads.
    """
    tests_run = sum(test["p"].notna().groupby(owners).transform("sum") for test in tests.values())
    best = {}
    for axis in AXES:
        test = tests[axis.name].join(assays[["antibody", "design", "in_both_arms"]]).assign(owner=owners)
        test["detectable"] = _detectable(test, SUGGESTIVE_P / (tests_run * test["scores"]).to_numpy())
        best[axis.name] = _best_of_axis(test, axis.margin(parameters))

    expression, location = best[EXPRESSION.name], best[LOCATION.name]
    location_leads = location["p"].fillna(2) < expression["p"].fillna(2)
    lead = expression.mask(location_leads, location[expression.columns], axis=0)
    every_p = np.concatenate([test["p"] for test in tests.values()])
    combined = lead[["design", "changed_share", "agreement"]].assign(
        p_value=inference.simes(every_p, np.tile(owners, len(tests)), len(lead)),
        leading_axis=np.where(location_leads, LOCATION.name, EXPRESSION.name),
        leading_normal_patients=lead["normal_count"],
        leading_cancer_patients=lead["cancer_count"],
        mixed_effect=location["mixed_effect"],
        assured=expression["assured"].fillna(0) + location["assured"].fillna(0),
        size=expression["size"].fillna(0) + location["size"].fillna(0),
        reason=_shortfall(expression, location).where(lead["p"].isna(), ""),
    )
    for name, rows in best.items():
        for column in (*_SHOWN, "p", "detectable"):
            combined[f"{name}_{column}"] = rows[column]
        combined[f"{name}_antibody"] = rows["antibody"].where(rows["p"].notna(), "")
    return combined


def _detectable(test: pd.DataFrame, alpha: np.ndarray) -> np.ndarray:
    """The observed effect that would have brought this test's P down to alpha."""
    error, freedom, margin, slides = test[["error", "freedom", "margin", "slides"]].to_numpy().T
    past_slides = inference.half_interval(np.hypot(error, slides), np.inf, alpha)
    return np.maximum(inference.smallest_shown(error, freedom, margin, alpha), past_slides)


def _best_of_axis(test: pd.DataFrame, margin: float) -> pd.DataFrame:
    """Where no antibody could be tested, the best is the one that came nearest."""
    shortage = -np.minimum(
        test["normal_count"] / MIN_NORMAL_PATIENTS, test["cancer_count"] / MIN_CANCER_PATIENTS
    )
    best = test.assign(shortage=shortage).sort_values(["owner", "p", "shortage"]).drop_duplicates("owner")
    by_owner = test.groupby("owner")
    return best.set_index("owner").assign(
        p=inference.simes(test["p"].to_numpy(), test["owner"].to_numpy(), len(best)),
        detectable=by_owner["detectable"].min(),
        size=by_owner["size"].mean(),
        agreement=_agreement(test, margin),
    )


def _agreement(test: pd.DataFrame, margin: float) -> np.ndarray:
    """Whether the tested antibodies' effects pass the margin in the same direction."""

    def spread_of(column: str, least: float) -> pd.Series:
        moves = (np.sign(test[column]) * (test[column].abs() > least)).groupby(test["owner"])
        return moves.max() - moves.min()

    tested, spread = test["effect"].groupby(test["owner"]).count(), spread_of("effect", margin)
    if "only_mixed_effect" in test:
        spread = spread.mask(spread == 0, spread_of("only_mixed_effect", 2 * margin))
    return np.select(
        [tested == 0, tested == 1, spread == 0, spread == 1],
        ["", "one antibody", "agree", "partly agree"],
        "conflict",
    )


def _shortfall(expression: pd.DataFrame, location: pd.DataFrame) -> pd.Series:
    """Why nothing was tested, from the antibody and axis that came nearest."""
    counts = ["normal_count", "cancer_count"]
    nearer = location[counts].sum(axis=1) > expression[counts].sum(axis=1)
    normal, cancer, in_both = (
        expression[count].mask(nearer, location[count]) for count in (*counts, "in_both_arms")
    )
    needed = f"needs {MIN_NORMAL_PATIENTS} normal and {MIN_CANCER_PATIENTS} cancer patients with one antibody"
    unpaired = f"{needed}; has " + normal.astype(str) + " and " + cancer.astype(str)
    pairs = ", as " + in_both.astype(str) + " with both tissues count as normal only: try the paired design"
    unpaired += pairs.where(in_both >= MIN_CANCER_PATIENTS, "")
    paired = f"needs {MIN_CANCER_PATIENTS} patients with both tissues for a paired test; has "
    return unpaired.mask(expression["design"] == "paired", paired + cancer.astype(str))
