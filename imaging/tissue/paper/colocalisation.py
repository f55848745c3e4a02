"""How DAB relates to haematoxylin, all read from their joint histogram."""

import numpy as np
from numba import njit

from imaging.statistics import entropy, otsu, ratio
from imaging.tissue.paper.unmixing import BACKGROUND

BIN_WIDTH = 4
_BINS = 256 // BIN_WIDTH
_LEVELS = np.arange(_BINS, dtype=float)

COLOCALISATION_NAMES = (
    "dab_area",
    "haematoxylin_area",
    "dab_area_on_haematoxylin",
    "haematoxylin_area_on_dab",
    "dab_amount_on_haematoxylin",
    "dab_haematoxylin_correlation",
    "dab_haematoxylin_mutual_information",
)


def joint_histogram(dab: np.ndarray, haematoxylin: np.ndarray) -> np.ndarray:
    """Pixel counts of shape (64, 64): DAB down, haematoxylin across."""
    counts = np.zeros((_BINS, _BINS), np.uint32)
    _count_pixels(dab.ravel(), haematoxylin.ravel(), counts)
    return counts


def colocalisation(histograms: np.ndarray) -> np.ndarray:
    """A row of `COLOCALISATION_NAMES` for each joint histogram of (patches, 64, 64)."""
    joint = histograms / histograms.sum(axis=(1, 2), keepdims=True)
    dab, haematoxylin = joint.sum(axis=2), joint.sum(axis=1)
    is_dab, is_haematoxylin = _stained_levels(histograms.sum(axis=2)), _stained_levels(histograms.sum(axis=1))
    dab_area, haematoxylin_area = np.vecdot(dab, is_dab), np.vecdot(haematoxylin, is_haematoxylin)
    dab_on_haematoxylin = np.vecdot(joint, is_haematoxylin[:, None])
    overlap = np.vecdot(dab_on_haematoxylin, is_dab)
    dab_scores, haematoxylin_scores = _standard_scores(dab), _standard_scores(haematoxylin)
    features = (
        dab_area,
        haematoxylin_area,
        ratio(overlap, dab_area),
        ratio(overlap, haematoxylin_area),
        ratio(dab_on_haematoxylin @ _LEVELS, dab @ _LEVELS),
        np.vecdot(dab_scores, np.vecdot(joint, haematoxylin_scores[:, None])),
        entropy(dab) + entropy(haematoxylin) - entropy(joint.reshape(len(joint), -1)),
    )
    return np.column_stack(features)


def _stained_levels(counts: np.ndarray) -> np.ndarray:
    """For each histogram, 1 at the levels above both Otsu's threshold and the background, else 0."""
    thresholds = np.maximum(otsu(counts), BACKGROUND // BIN_WIDTH)
    return (thresholds[:, None] < _LEVELS).astype(float)


def _standard_scores(probabilities: np.ndarray) -> np.ndarray:
    """Each level's distance from the mean, in standard deviations; 0 for a stain of one level."""
    deviations = _LEVELS - (probabilities @ _LEVELS)[:, None]
    varies = np.count_nonzero(probabilities, axis=1) > 1
    return ratio(deviations, (varies * np.sqrt(np.vecdot(probabilities, deviations**2)))[:, None])


@njit(cache=True)
def _count_pixels(dab: np.ndarray, haematoxylin: np.ndarray, counts: np.ndarray) -> None:
    for index in range(len(dab)):
        counts[dab[index] // BIN_WIDTH, haematoxylin[index] // BIN_WIDTH] += 1
