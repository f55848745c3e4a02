"""The default method: a margin test on patient means for each antibody and axis, combined per protein.

docs/statistics.md gives the method step by step.
"""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.axes import AXES, EXPRESSION, LOCATION
from screening.statistics.parameters import (
    MIN_CANCER_PATIENTS,
    MIN_NORMAL_PATIENTS,
    SAME_LOCATION_FACTOR,
    SUGGESTIVE_P,
    ScreenParameters,
)
from screening.statistics.patients import Sample

_AXIS_COLUMNS = [
    *("effect", "low", "high", "p", "detectable"),
    *("normal_mean", "cancer_mean", "normal_class", "cancer_class"),
]


def compare_arms(sample: Sample, parameters: ScreenParameters) -> pd.DataFrame:
    """Tests cancer against normal on the sample's axis. Returns a row per antibody.

    `effect`, its 95% interval `low` to `high`, `se`, `margin` and `slide_sd` are in the axis's units. Two
    columns serve the ranking, and run from 0 to 1 on either axis: `effect_bound` is the end of the interval
    that is nearest zero, and `distance` is how far cancer patients lie from normal on average.
    """
    groups, axis = sample.groups, sample.axis
    margin = axis.margin(parameters)
    arms = _describe_arm(sample, sample.normal, "normal").join(_describe_arm(sample, sample.cancer, "cancer"))
    if axis is LOCATION:
        same_class = (arms["normal_class"] == arms["cancer_class"]).to_numpy()
        test = _location_test(sample, margin, same_class=same_class)
    else:
        distance = np.abs(sample.changes(axis.score)) / axis.top
        test = _margin_test(sample, axis.score, margin)
        test = test.assign(scores_tested=1, distance=groups.mean(distance, sample.cancer))
    return test.where(pd.Series(sample.tested), axis=0).join(arms)


def _describe_arm(sample: Sample, members: np.ndarray, arm: str) -> pd.DataFrame:
    """The class is the nearest level or the likeliest location, as an index into `axis.classes`."""
    axis = sample.axis
    count, mean = sample.groups.count(members), sample.groups.mean(sample.values(axis.score), members)
    typical = np.floor(mean + 0.5)
    if axis is LOCATION:
        probabilities = [sample.groups.mean(sample.values(column), members) for column in axis.probabilities]
        typical = np.where(count > 0, np.argmax(probabilities, axis=0), np.nan)
    return pd.DataFrame({"count": count, "mean": mean, "class": typical}).add_prefix(f"{arm}_")


def _margin_test(
    sample: Sample, column: str, margin: float, margin_factor: np.ndarray | float = 1
) -> pd.DataFrame:
    """A significant effect must exceed both the margin and the variation between slides."""
    groups, axis, values = sample.groups, sample.axis, sample.values(column)
    changes = sample.changes(column)
    # The slide SD is estimated in the middle half of the scale, because scores are compressed near its ends.
    # Proteins that triage preselected would inflate it.
    position = (groups.mean(values, sample.normal) + groups.mean(values, sample.cancer)) / (2 * axis.top)
    informative = (np.abs(position - 0.5) <= 0.25) & (not sample.preselected)
    effect, se, df, slide_sd = np.full((4, groups.size), np.nan)
    for has_design, difference in (
        (~sample.paired, inference.unpaired_difference(groups, values, sample.normal, sample.cancer)),
        (sample.paired, inference.paired_difference(groups, changes, sample.cancer)),
    ):
        rows = has_design & sample.tested
        variance, df[rows] = inference.moderate_variances(difference.variance[rows], difference.df[rows])
        effect[rows] = difference.effect[rows]
        se[rows] = np.sqrt(np.maximum(variance, axis.min_sd**2) * difference.size_factor[rows])
        slide_sd[rows] = inference.between_slide_sd(
            effect[rows & informative], se[rows & informative], max_sd=margin, max_effect=axis.top
        )
    half_width = inference.interval_half_width(se, df)
    margin_p = inference.margin_p(effect, se, df, margin * margin_factor)
    towards_effect = changes * np.where(effect < 0, -1, 1)[groups.labels]
    return pd.DataFrame(
        {
            "effect": effect,
            "low": np.maximum(effect - half_width, -axis.top),
            "high": np.minimum(effect + half_width, axis.top),
            "se": se,
            "df": df,
            "margin": margin * margin_factor,
            "slide_sd": slide_sd,
            "p": np.maximum(margin_p, inference.between_slide_p(effect, se, slide_sd)),
            "effect_bound": np.maximum(np.abs(effect) - half_width, 0) / axis.top,
            "changed_share": groups.mean(towards_effect > margin + 1e-9, sample.cancer),
        }
    )


def _location_test(sample: Sample, margin: float, *, same_class: np.ndarray) -> pd.DataFrame:
    """Tests the nuclear share and the probability of mixed staining, which determine all three classes."""
    factor = np.where(same_class, SAME_LOCATION_FACTOR, 1)
    share, mixed = (_margin_test(sample, column, margin, factor) for column in (LOCATION.score, "p_both"))
    size = sample.groups.size
    only_mixed_changed = (share["effect"].abs() <= margin) & (mixed["effect"].abs() > 2 * margin)
    return share.assign(
        p=inference.simes(np.concatenate([share["p"], mixed["p"]]), np.tile(np.arange(size), 2), size),
        scores_tested=2,
        only_mixed_effect=mixed["effect"].mask(share["effect"].abs() > margin, 0),
        changed_share=share["changed_share"].mask(only_mixed_changed, mixed["changed_share"]),
        effect_bound=np.maximum(share["effect_bound"], mixed["effect_bound"] / 2),
        mixed_effect=mixed["effect"],
        distance=_location_distance(sample),
    )


def _location_distance(sample: Sample) -> np.ndarray:
    """How far cancer patients lie from normal on average.

    For one patient it is the geometric mean of the total variation distance between the class probabilities
    and the probability that the classes differ.
    """
    total_variation, same_class = np.zeros((2, len(sample.rows)))
    for column in LOCATION.probabilities:
        values, changes = sample.values(column), sample.changes(column)
        total_variation += np.abs(changes) / 2
        same_class += values * (values - changes)
    return sample.groups.mean(np.sqrt(total_variation * np.maximum(1 - same_class, 0)), sample.cancer)


def combine_tests(
    tests: dict[str, pd.DataFrame], assays: pd.DataFrame, result_row: np.ndarray, parameters: ScreenParameters
) -> pd.DataFrame:
    """Combines the tests of `compare_arms`, keyed by axis name, into one P per result (Simes 1986).

    `result_row`, of shape (antibodies,), gives the protein that each antibody belongs to, or the antibody's
    own index. Each axis reports the antibody with its smallest P, and the axis with the smaller P leads.
    """
    tests_run = sum(test["p"].notna().groupby(result_row).transform("sum") for test in tests.values())
    best = {}
    for axis in AXES:
        test = tests[axis.name].join(assays[["antibody", "design", "in_both_arms"]]).assign(row=result_row)
        test["detectable"] = _detectable(test, SUGGESTIVE_P / (tests_run * test["scores_tested"]).to_numpy())
        best[axis.name] = _best_antibody(test, axis.margin(parameters))

    expression, location = best[EXPRESSION.name], best[LOCATION.name]
    location_leads = location["p"].fillna(2) < expression["p"].fillna(2)
    lead = expression.mask(location_leads, location[expression.columns], axis=0)
    every_p = np.concatenate([test["p"] for test in tests.values()])
    combined = lead[["design", "changed_share", "agreement"]].assign(
        p_value=inference.simes(every_p, np.tile(result_row, len(tests)), len(lead)),
        leading_axis=np.where(location_leads, LOCATION.name, EXPRESSION.name),
        leading_normal_patients=lead["normal_count"],
        leading_cancer_patients=lead["cancer_count"],
        mixed_effect=location["mixed_effect"],
        effect_bound=expression["effect_bound"].fillna(0) + location["effect_bound"].fillna(0),
        distance=expression["distance"].fillna(0) + location["distance"].fillna(0),
        reason=_why_untested(expression, location).where(lead["p"].isna(), ""),
    )
    for name, rows in best.items():
        for column in _AXIS_COLUMNS:
            combined[f"{name}_{column}"] = rows[column]
        combined[f"{name}_antibody"] = rows["antibody"].where(rows["p"].notna(), "")
    return combined


def _detectable(test: pd.DataFrame, alpha: np.ndarray) -> np.ndarray:
    """The smallest observed effect that would have given P ≤ alpha."""
    se, df, margin, slide_sd = test[["se", "df", "margin", "slide_sd"]].to_numpy().T
    beyond_slides = inference.interval_half_width(np.hypot(se, slide_sd), np.inf, alpha)
    return np.maximum(inference.smallest_significant_effect(se, df, margin, alpha), beyond_slides)


def _best_antibody(test: pd.DataFrame, margin: float) -> pd.DataFrame:
    """Each result's antibody with the smallest P or, if none was tested, the closest to enough patients."""
    shortage = -np.minimum(
        test["normal_count"] / MIN_NORMAL_PATIENTS, test["cancer_count"] / MIN_CANCER_PATIENTS
    )
    best = test.assign(shortage=shortage).sort_values(["row", "p", "shortage"]).drop_duplicates("row")
    by_result = test.groupby("row")
    return best.set_index("row").assign(
        p=inference.simes(test["p"].to_numpy(), test["row"].to_numpy(), len(best)),
        detectable=by_result["detectable"].min(),
        distance=by_result["distance"].mean(),
        agreement=_agreement(test, margin),
    )


def _agreement(test: pd.DataFrame, margin: float) -> np.ndarray:
    """Whether the tested antibodies' effects exceed the margin in the same direction."""

    def range_of_signs(column: str, threshold: float) -> pd.Series:
        signs = (np.sign(test[column]) * (test[column].abs() > threshold)).groupby(test["row"])
        return signs.max() - signs.min()

    tested, spread = test["effect"].groupby(test["row"]).count(), range_of_signs("effect", margin)
    if "only_mixed_effect" in test:
        spread = spread.mask(spread == 0, range_of_signs("only_mixed_effect", 2 * margin))
    return np.select(
        [tested == 0, tested == 1, spread == 0, spread == 1],
        ["", "one antibody", "agree", "partly agree"],
        "conflict",
    )


def _why_untested(expression: pd.DataFrame, location: pd.DataFrame) -> pd.Series:
    """The patients that a test needs, beside the counts of the axis that has more."""
    counts = ["normal_count", "cancer_count"]
    location_has_more = location[counts].sum(axis=1) > expression[counts].sum(axis=1)
    normal, cancer, in_both = (
        expression[count].mask(location_has_more, location[count]) for count in (*counts, "in_both_arms")
    )
    needed = f"needs {MIN_NORMAL_PATIENTS} normal and {MIN_CANCER_PATIENTS} cancer patients with one antibody"
    unpaired = f"{needed}; has " + normal.astype(str) + " and " + cancer.astype(str)
    pairs = ", as " + in_both.astype(str) + " with both tissues count as normal only: try the paired design"
    unpaired += pairs.where(in_both >= MIN_CANCER_PATIENTS, "")
    paired = f"needs {MIN_CANCER_PATIENTS} patients with both tissues for a paired test; has "
    return unpaired.mask(expression["design"] == "paired", paired + cancer.astype(str))
