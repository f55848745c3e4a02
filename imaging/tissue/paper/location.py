"""The location features of a patch: the texture of its DAB, and how that lies on its haematoxylin."""

from collections.abc import Iterable

import cv2
import numpy as np

from imaging.haralick import STATISTICS, haralick_statistics
from imaging.tissue.paper import wavelets
from imaging.tissue.paper.binary_patterns import PATTERN_CODES, binary_pattern_histogram
from imaging.tissue.paper.colocalisation import (
    BIN_WIDTH,
    COLOCALISATION_NAMES,
    colocalisation,
    joint_histogram,
)
from imaging.tissue.paper.cooccurrence import cooccurrence
from imaging.tissue.paper.unmixing import unmix

_SCALES = (1, 2, 4)
_STRETCH_QUANTILE = 0.99
# Fainter DAB is stretched no further than this amount is, or noise would pass for texture.
_FAINTEST_STRETCHED = 48

LOCATION_NAMES = (
    *(
        f"haralick_{statistic}_{summary}_scale_{scale}"
        for summary in ("mean", "range")
        for scale in _SCALES
        for statistic in STATISTICS
    ),
    *(f"wavelet_level_{level + 1}_{band}" for level in range(wavelets.LEVELS) for band in wavelets.BANDS),
    *(f"lbp_{code:08b}" for code in PATTERN_CODES),
    *COLOCALISATION_NAMES,
)


def location_features(patches: Iterable[np.ndarray]) -> np.ndarray:
    """A row of `LOCATION_NAMES` for each RGB patch."""
    pairs, energies, patterns, joints = (np.array(part) for part in zip(*map(_tally, patches), strict=True))
    texture = haralick_statistics(pairs)
    groups = (texture.mean(axis=2), np.ptp(texture, axis=2), energies, patterns, colocalisation(joints))
    return np.hstack([group.reshape(len(joints), -1) for group in groups])


def _tally(rgb: np.ndarray) -> tuple[np.ndarray, ...]:
    """All that needs a patch's pixels. The statistics are then taken for every patch at once."""
    haematoxylin, dab = unmix(np.ascontiguousarray(rgb))
    joint = joint_histogram(dab, haematoxylin)
    # Where a protein lies does not depend on how much there is, so texture alone is measured stretched.
    top_bin = int(np.searchsorted(joint.sum(axis=1).cumsum(), _STRETCH_QUANTILE * dab.size))
    stretched = cv2.convertScaleAbs(dab, alpha=255 / max((top_bin + 1) * BIN_WIDTH, _FAINTEST_STRETCHED))
    pairs = np.array([cooccurrence(_shrink(stretched, scale)) for scale in _SCALES])
    return pairs, wavelets.wavelet_energies(stretched), binary_pattern_histogram(stretched), joint


def _shrink(image: np.ndarray, scale: int) -> np.ndarray:
    height, width = (max(side // scale, 1) for side in image.shape)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
