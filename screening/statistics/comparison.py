"""The default test of one axis, for every antibody."""

import numpy as np
import pandas as pd

from screening.statistics import inference
from screening.statistics.arms import paired_difference, unpaired_difference
from screening.statistics.axes import LOCATION
from screening.statistics.parameters import SAME_LOCATION_FACTOR, ScreenParameters
from screening.statistics.sample import Sample


def compare_arms(sample: Sample, parameters: ScreenParameters) -> pd.DataFrame:
    """A row per antibody. `size` and `assured` run from 0 to 1 on either axis, for ranking."""
    groups, axis = sample.groups, sample.axis
    margin = axis.margin(parameters)
    arms = pd.concat(
        [_describe_arm(sample, sample.normal, "normal"), _describe_arm(sample, sample.cancer, "cancer")],
        axis=1,
    )
    if axis is LOCATION:
        test = _location_test(sample, margin, stays=(arms["normal_class"] == arms["cancer_class"]).to_numpy())
    else:
        test = _margin_test(sample, axis.score, margin)
        distance = np.abs(sample.changes(axis.score)) / axis.top
        test = test.assign(scores=1, size=groups.mean(distance, sample.cancer))
    return test.where(pd.Series(sample.tested), axis=0).join(arms)


def _location_test(sample: Sample, margin: float, *, stays: np.ndarray) -> pd.DataFrame:
    """The nuclear share and the mixed class, which between them fix all three probabilities."""
    widening = np.where(stays, SAME_LOCATION_FACTOR, 1)
    share, mixed = (_margin_test(sample, column, margin, widening) for column in (LOCATION.score, "p_both"))
    size = sample.groups.size
    only_mixed_moved = (share["effect"].abs() <= margin) & (mixed["effect"].abs() > 2 * margin)
    return share.assign(
        p=inference.simes(np.concatenate([share["p"], mixed["p"]]), np.tile(np.arange(size), 2), size),
        scores=2,
        only_mixed_effect=mixed["effect"].mask(share["effect"].abs() > margin, 0),
        changed_share=share["changed_share"].mask(only_mixed_moved, mixed["changed_share"]),
        assured=np.maximum(share["assured"], mixed["assured"] / 2),
        mixed_effect=mixed["effect"],
        size=_relocation(sample),
    )


def _relocation(sample: Sample) -> np.ndarray:
    """The geometric mean of how far cancer patients lie from normal and how likely their class is another."""
    distance, same_class = np.zeros((2, len(sample.rows)))
    for column in LOCATION.probabilities:
        values, changes = sample.values(column), sample.changes(column)
        distance += np.abs(changes) / 2
        same_class += values * (values - changes)
    return sample.groups.mean(np.sqrt(distance * np.maximum(1 - same_class, 0)), sample.cancer)


def _margin_test(
    sample: Sample, column: str, margin: float, widening: np.ndarray | float = 1
) -> pd.DataFrame:
    """An effect has to pass the margin and to stand out from the scatter between slides."""
    groups, axis, values = sample.groups, sample.axis, sample.values(column)
    changes = sample.changes(column)
    # Towards the ends of the scale slides have less room to differ, which would hide their scatter.
    # Proteins that triage picked would inflate it.
    middle = (groups.mean(values, sample.normal) + groups.mean(values, sample.cancer)) / (2 * axis.top)
    free = (np.abs(middle - 0.5) <= 0.25) & (not sample.selected)
    effect, error, freedom, slides = np.full((4, groups.size), np.nan)
    for uses, difference in (
        (~sample.paired, unpaired_difference(groups, values, sample.normal, sample.cancer)),
        (sample.paired, paired_difference(groups, changes, sample.cancer)),
    ):
        rows = uses & sample.tested
        variance, freedom[rows] = inference.share_variance(
            difference.variance[rows], difference.freedom[rows]
        )
        effect[rows] = difference.effect[rows]
        error[rows] = np.sqrt(np.maximum(variance, axis.least_deviation**2) * difference.scale[rows])
        slides[rows] = inference.slide_deviation(
            effect[rows & free], error[rows & free], limit=margin, reach=axis.top
        )
    half = inference.half_interval(error, freedom)
    past_margin = inference.margin_p(effect, error, freedom, margin * widening)
    towards_effect = changes * np.where(effect < 0, -1, 1)[groups.labels]
    return pd.DataFrame(
        {
            "effect": effect,
            "low": np.maximum(effect - half, -axis.top),
            "high": np.minimum(effect + half, axis.top),
            "error": error,
            "freedom": freedom,
            "margin": margin * widening,
            "slides": slides,
            "p": np.maximum(past_margin, inference.slide_p(effect, error, slides)),
            "assured": np.maximum(np.abs(effect) - half, 0) / axis.top,
            "changed_share": groups.mean(towards_effect > margin + 1e-9, sample.cancer),
        }
    )


def _describe_arm(sample: Sample, members: np.ndarray, arm: str) -> pd.DataFrame:
    """The class is the nearest level or the likeliest location, as a place in `axis.classes`."""
    axis = sample.axis
    count, mean = sample.groups.count(members), sample.groups.mean(sample.values(axis.score), members)
    typical = np.floor(mean + 0.5)
    if axis is LOCATION:
        chances = [sample.groups.mean(sample.values(column), members) for column in axis.probabilities]
        typical = np.where(count > 0, np.argmax(chances, axis=0), np.nan)
    return pd.DataFrame({"count": count, "mean": mean, "class": typical}).add_prefix(f"{arm}_")
