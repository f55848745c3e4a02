"""The two simple classifiers of expression level: thresholds on protein fraction, and on intensity."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Literal, get_args

import cv2
import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.paper.labels import images_by_level
from imaging.tissue.paper.patches import PATCH_COUNT, patch_fractions
from imaging.vocabulary import LEVELS

Statistic = Literal["protein_fraction", "intensity"]

PUBLISHED_THRESHOLDS = (0.52, 0.68)

# Patches are stored as a histogram, which has one length however many of them fit in the image.
_FRACTION_EDGES = np.arange(101) / 100
_FRACTION_CENTRES = (_FRACTION_EDGES[:-1] + _FRACTION_EDGES[1:]) / 2
_FRACTION_NAMES = tuple(f"patches_with_{percent:02}_percent_protein" for percent in range(100))
BASELINE_NAMES = ("protein_intensity", "protein_fraction_mean", "protein_fraction_sd", *_FRACTION_NAMES)

# Keeps a level whose images all measure the same, such as blank ones, a proper Gaussian.
_SMALLEST_SD = 1e-3


@dataclass(frozen=True)
class GaussianBaseline:
    """A Gaussian per level, in rising order of mean, with a threshold between each two neighbours."""

    statistic: Statistic
    levels: tuple[str, ...]
    gaussians: tuple[NormalDist, ...]
    thresholds: tuple[float, ...]

    def probabilities(self, features: FeatureSet) -> np.ndarray:
        """(images, `LEVELS`): the shares of the patches' votes, or the intensity's single vote."""
        if self.statistic == "intensity":
            return _votes(_columns(features, ["protein_intensity"])[:, 0], self.thresholds, self.levels)
        return _columns(features, _FRACTION_NAMES) @ _votes(_FRACTION_CENTRES, self.thresholds, self.levels)

    def predict(self, features: FeatureSet) -> list[str]:
        """Each image's level with most votes; a tie goes to the lower."""
        return [LEVELS[index] for index in self.probabilities(features).argmax(axis=1)]


def fit_gaussian_baseline(
    features: FeatureSet, levels: Sequence[str], *, statistic: Statistic
) -> GaussianBaseline:
    """Fits to the "baseline" family, a row per image, and each image's level. Images weigh the same."""
    if statistic == "intensity":
        means = _columns(features, ["protein_intensity"])[:, 0]
        spreads = np.zeros_like(means)
    elif statistic == "protein_fraction":
        means, spreads = _columns(features, ["protein_fraction_mean", "protein_fraction_sd"]).T
    else:
        raise ValueError(f"The statistic must be {' or '.join(get_args(Statistic))}, not {statistic!r}.")
    fits = {}
    for level, images in images_by_level(levels, image_count=len(means)).items():
        variance = means[images].var() + np.mean(spreads[images] ** 2)
        fits[level] = NormalDist(means[images].mean(), max(np.sqrt(variance), _SMALLEST_SD))
    rising = tuple(sorted(fits, key=lambda level: fits[level].mean))
    gaussians = tuple(fits[level] for level in rising)
    thresholds = tuple(_crossing(lower, upper) for lower, upper in pairwise(gaussians))
    return GaussianBaseline(statistic, rising, gaussians, thresholds)


def paper_level_probabilities(rgb: np.ndarray) -> np.ndarray:
    """The patches' votes by the published thresholds, in `LEVELS` order. The rule has no "not detected"."""
    return _votes(patch_fractions(rgb, PATCH_COUNT), PUBLISHED_THRESHOLDS, LEVELS[1:]).mean(axis=0)


def baseline_features(protein: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """`BASELINE_NAMES`, from a core's protein channel and its patches' protein fractions."""
    intensity = cv2.sumElems(protein)[0] / max(cv2.countNonZero(protein), 1)
    shares = np.histogram(fractions, _FRACTION_EDGES)[0] / len(fractions)
    return np.concatenate([[intensity, fractions.mean(), fractions.std()], shares])


def _votes(values: np.ndarray, thresholds: Sequence[float], levels: Sequence[str]) -> np.ndarray:
    """A row for each value, with 1 in the column of its level."""
    columns = np.array([LEVELS.index(level) for level in levels])
    return np.eye(len(LEVELS))[columns[np.digitize(values, thresholds)]]


def _crossing(lower: NormalDist, upper: NormalDist) -> float:
    """Where two densities meet between their means; halfway if one is the higher throughout."""
    low, high = (
        np.array([-0.5, fit.mean, -0.5 * fit.mean**2]) / fit.variance - [0, 0, np.log(fit.stdev)]
        for fit in (lower, upper)
    )
    between = [root.real for root in np.roots(low - high) if lower.mean <= root.real <= upper.mean]
    return float(between[0] if between else (lower.mean + upper.mean) / 2)


def _columns(features: FeatureSet, names: Sequence[str]) -> np.ndarray:
    if not set(names) <= set(features.names):
        raise ValueError(f'The baselines need the "baseline" features, not "{features.family}".')
    return features.values[:, [features.names.index(name) for name in names]].astype(float)
