"""The baseline classifiers of Xue et al. (2022): thresholds on protein fraction, and on intensity."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Literal, get_args

import cv2
import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.paper.patches import PATCH_COUNT, patch_fractions
from imaging.vocabulary import LEVELS

Statistic = Literal["protein_fraction", "intensity"]

PUBLISHED_THRESHOLDS = (0.52, 0.68)

# Patches are stored as a histogram, which has one length however many of them fit in the image.
_FRACTION_EDGES = np.arange(101) / 100
_FRACTION_CENTRES = (_FRACTION_EDGES[:-1] + _FRACTION_EDGES[1:]) / 2
_FRACTION_NAMES = tuple(f"patches_with_{percent:02}_percent_protein" for percent in range(100))
BASELINE_NAMES = ("protein_intensity", "protein_fraction_mean", "protein_fraction_sd", *_FRACTION_NAMES)

# Gives a valid Gaussian to a level whose images all measure the same, such as blank ones.
_MIN_SD = 1e-3

MIN_IMAGES_PER_LEVEL = 2


@dataclass(frozen=True)
class GaussianBaseline:
    """A Gaussian per level, in rising order of mean, with a threshold between each two neighbours."""

    statistic: Statistic
    levels: tuple[str, ...]
    gaussians: tuple[NormalDist, ...]
    thresholds: tuple[float, ...]

    def probabilities(self, features: FeatureSet) -> np.ndarray:
        """The shares of the patches' votes, or the intensity's single vote, as (images, `LEVELS`)."""
        if self.statistic == "intensity":
            return _votes(_columns(features, ["protein_intensity"])[:, 0], self.thresholds, self.levels)
        return _columns(features, _FRACTION_NAMES) @ _votes(_FRACTION_CENTRES, self.thresholds, self.levels)

    def predict(self, features: FeatureSet) -> list[str]:
        """Each image's level with most votes; a tie goes to the lower."""
        return [LEVELS[index] for index in self.probabilities(features).argmax(axis=1)]


def fit_gaussian_baseline(
    features: FeatureSet, levels: Sequence[str], *, statistic: Statistic
) -> GaussianBaseline:
    """Fits a Gaussian to each level, with thresholds where neighbouring ones cross (Xue et al. 2022).

    `features` is the "baseline" family, with a row per image, and `levels` has each image's level. Images
    weigh the same. Raises ValueError unless there are two levels, with two images of each.
    """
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
        fits[level] = NormalDist(means[images].mean(), max(np.sqrt(variance), _MIN_SD))
    rising = tuple(sorted(fits, key=lambda level: fits[level].mean))
    gaussians = tuple(fits[level] for level in rising)
    thresholds = tuple(_crossing(lower, upper) for lower, upper in pairwise(gaussians))
    return GaussianBaseline(statistic, rising, gaussians, thresholds)


def paper_level_probabilities(rgb: np.ndarray) -> np.ndarray:
    """The (4,) shares of the patches' votes, in `LEVELS` order, by the thresholds of Xue et al. (2022).

    `rgb` is (height, width, 3) uint8. The published rule has no "not detected", so the first share is 0.
    """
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


def images_by_level(levels: Sequence[str], *, image_count: int) -> dict[str, np.ndarray]:
    """The indices of the images of each level that occurs, in `LEVELS` order."""
    if len(levels) != image_count:
        raise ValueError(f"There are {image_count} images but {len(levels)} levels.")
    if unknown := sorted({str(level) for level in levels} - set(LEVELS)):
        raise ValueError(f"Unknown level {unknown[0]!r}: use {', '.join(LEVELS)}.")
    labels = np.asarray(levels)
    images = {level: np.flatnonzero(labels == level) for level in LEVELS if level in set(levels)}
    if len(images) < 2:
        raise ValueError(f"Images of at least two levels are needed; found {', '.join(images) or 'none'}.")
    for level, indices in images.items():
        if len(indices) < MIN_IMAGES_PER_LEVEL:
            raise ValueError(
                f"Too few images of level {level}: {len(indices)}, where at least {MIN_IMAGES_PER_LEVEL} "
                "are needed. Add more, or leave that level out."
            )
    return images
