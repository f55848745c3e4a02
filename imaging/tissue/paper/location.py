"""The 136 location features, after Xue et al. (2020): DAB's texture, and its overlap with haematoxylin."""

from collections.abc import Iterable

import cv2
import numpy as np
from numba import njit

from imaging.haralick import GREY_LEVELS, STATISTICS, haralick_statistics
from imaging.statistics import entropy, otsu, ratio
from imaging.tissue.paper.unmixing import BACKGROUND, unmix

_DIRECTIONS = 4

_WAVELET_LEVELS = 5
_WAVELET_BANDS = ("horizontal", "vertical", "diagonal")

# The four-tap Daubechies filters (db2).
_LOW_PASS = ((np.array([1, 3, 3, 1]) + np.sqrt(3) * np.array([1, 1, -1, -1])) / np.sqrt(32)).astype("f4")
_HIGH_PASS = _LOW_PASS[::-1] * np.array([1, -1, 1, -1], "f4")

_CODES = np.arange(256)
_SMALLEST_ROTATIONS = np.min([(_CODES >> turn | _CODES << (8 - turn)) & 255 for turn in range(8)], axis=0)
_PATTERN_CODES, _PATTERN_OF_CODE = np.unique(_SMALLEST_ROTATIONS, return_inverse=True)

_BIN_WIDTH = 4
_BINS = 256 // _BIN_WIDTH
_BIN_LEVELS = np.arange(_BINS, dtype=float)

_COLOCALISATION_NAMES = (
    "dab_area",
    "haematoxylin_area",
    "dab_area_on_haematoxylin",
    "haematoxylin_area_on_dab",
    "dab_amount_on_haematoxylin",
    "dab_haematoxylin_correlation",
    "dab_haematoxylin_mutual_information",
)

_SCALES = (1, 2, 4)
_STRETCH_QUANTILE = 0.99
# Limits the stretching of faint DAB, which would turn noise into texture.
_MIN_STRETCH_RANGE = 48

LOCATION_NAMES = (
    *(
        f"haralick_{statistic}_{summary}_scale_{scale}"
        for summary in ("mean", "range")
        for scale in _SCALES
        for statistic in STATISTICS
    ),
    *(f"wavelet_level_{level + 1}_{band}" for level in range(_WAVELET_LEVELS) for band in _WAVELET_BANDS),
    *(f"lbp_{code:08b}" for code in _PATTERN_CODES),
    *_COLOCALISATION_NAMES,
)


def location_features(patches: Iterable[np.ndarray]) -> np.ndarray:
    """The (patches, 136) values of `LOCATION_NAMES` for (height, width, 3) uint8 patches.

    In order: Haralick texture, wavelet energies, local binary patterns and colocalisation.
    """
    pairs, energies, patterns, joints = (
        np.array(part) for part in zip(*map(_count_patch, patches), strict=True)
    )
    texture = haralick_statistics(pairs)
    groups = (texture.mean(axis=2), np.ptp(texture, axis=2), energies, patterns, colocalisation(joints))
    return np.hstack([group.reshape(len(joints), -1) for group in groups])


def _count_patch(rgb: np.ndarray) -> tuple[np.ndarray, ...]:
    """The counts that need a patch's pixels. Statistics are then computed for all patches at once."""
    haematoxylin, dab = unmix(np.ascontiguousarray(rgb))
    joint = joint_histogram(dab, haematoxylin)
    # Where a protein lies does not depend on how much there is, so DAB is stretched for the textures.
    top_bin = int(np.searchsorted(joint.sum(axis=1).cumsum(), _STRETCH_QUANTILE * dab.size))
    stretched = cv2.convertScaleAbs(dab, alpha=255 / max((top_bin + 1) * _BIN_WIDTH, _MIN_STRETCH_RANGE))
    pairs = np.array([cooccurrence(_shrink(stretched, scale)) for scale in _SCALES])
    return pairs, wavelet_energies(stretched), binary_pattern_histogram(stretched), joint


def _shrink(image: np.ndarray, scale: int) -> np.ndarray:
    height, width = (max(side // scale, 1) for side in image.shape)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def cooccurrence(image: np.ndarray) -> np.ndarray:
    """Pairs of neighbours in a uint8 image cut to 32 grey levels, as (direction, level, level) counts.

    The directions are right, down and right, down, and down and left. Each pair counts once.
    """
    # The frame has a level of its own, which spares the kernel every edge case.
    framed = cv2.copyMakeBorder(image >> 3, 0, 1, 1, 1, cv2.BORDER_CONSTANT, value=(GREY_LEVELS,))
    counts = np.zeros((GREY_LEVELS, _DIRECTIONS, GREY_LEVELS + 1), np.uint32)
    _count_pairs(framed, counts.ravel())
    return counts[..., :GREY_LEVELS].swapaxes(0, 1)


@njit(cache=True)
def _count_pairs(framed: np.ndarray, counts: np.ndarray) -> None:
    stride = GREY_LEVELS + 1
    for y in range(len(framed) - 1):
        row, below = framed[y], framed[y + 1]
        for x in range(len(row) - 2):
            start = np.int64(row[x + 1]) * _DIRECTIONS * stride
            right, below_right, under, below_left = row[x + 2], below[x + 2], below[x + 1], below[x]
            counts[start + right] += 1
            counts[start + stride + below_right] += 1
            counts[start + 2 * stride + under] += 1
            counts[start + 3 * stride + below_left] += 1


def wavelet_energies(image: np.ndarray) -> np.ndarray:
    """The root mean square of each detail band of a periodic db2 transform, as (5 levels, 3 bands).

    The finest level is first, and the bands are horizontal, vertical and diagonal.
    """
    energies = np.empty((_WAVELET_LEVELS, len(_WAVELET_BANDS)))
    smooth = image.astype(np.float32)
    for level in range(_WAVELET_LEVELS):
        low, high = _split_rows(smooth)
        smooth, across = _split_rows(cv2.transpose(low))
        down, diagonal = _split_rows(cv2.transpose(high))
        # Each level leaves the image transposed, which swaps the next level's first two bands.
        bands = (across, down, diagonal) if level % 2 else (down, across, diagonal)
        energies[level] = [np.vdot(band, band) / band.size for band in bands]
    return np.sqrt(energies)


def _split_rows(image: np.ndarray) -> np.ndarray:
    halves = np.empty((2, (len(image) + 1) // 2, image.shape[1]), np.float32)
    _filter_rows(image, halves)
    return halves


@njit(cache=True, fastmath={"contract"})
def _filter_rows(image: np.ndarray, halves: np.ndarray) -> None:
    """Low and high pass down the columns, keeping every second row. An odd height repeats its last row."""
    last, period = len(image) - 1, 2 * halves.shape[1]
    for y in range(halves.shape[1]):
        first, second = image[min((2 * y - 1) % period, last)], image[2 * y]
        third, fourth = image[min(2 * y + 1, last)], image[(2 * y + 2) % period]
        for half, taps in enumerate((_LOW_PASS, _HIGH_PASS)):
            out = halves[half, y]
            a, b, c, d = taps[0], taps[1], taps[2], taps[3]
            for x in range(len(out)):
                out[x] = a * first[x] + b * second[x] + c * third[x] + d * fourth[x]


def binary_pattern_histogram(image: np.ndarray) -> np.ndarray:
    """The share of inner pixels with each of 36 local binary patterns (Ojala et al. 2002).

    The neighbourhood is 3 x 3, and rotations count as one pattern. A neighbour at least as high as the centre
    sets its bit.
    """
    counts = np.zeros((4, len(_CODES)), np.uint32)
    _count_codes(image, np.empty(max(image.shape[1] - 2, 0), np.uint8), counts)
    histogram = np.bincount(_PATTERN_OF_CODE, weights=counts.sum(axis=0))
    return histogram / max(histogram.sum(), 1)


@njit(cache=True)
def _count_codes(image: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
    for y in range(len(image) - 2):
        above, row, below = image[y], image[y + 1], image[y + 2]
        for x in range(len(codes)):
            centre = row[x + 1]
            codes[x] = (
                (above[x] >= centre)
                | (above[x + 1] >= centre) << 1
                | (above[x + 2] >= centre) << 2
                | (row[x + 2] >= centre) << 3
                | (below[x + 2] >= centre) << 4
                | (below[x + 1] >= centre) << 5
                | (below[x] >= centre) << 6
                | (row[x] >= centre) << 7
            )
        # Four tables in turn, so that a flat area does not stall on one counter.
        for x in range(len(codes)):
            counts[x & 3, codes[x]] += 1


def joint_histogram(dab: np.ndarray, haematoxylin: np.ndarray) -> np.ndarray:
    """Pixel counts of shape (64, 64): DAB down, haematoxylin across."""
    counts = np.zeros((_BINS, _BINS), np.uint32)
    _count_pixels(dab.ravel(), haematoxylin.ravel(), counts)
    return counts


def colocalisation(histograms: np.ndarray) -> np.ndarray:
    """Areas, overlaps, correlation and mutual information, as (patches, 7), from the joint histograms."""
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
        ratio(dab_on_haematoxylin @ _BIN_LEVELS, dab @ _BIN_LEVELS),
        np.vecdot(dab_scores, np.vecdot(joint, haematoxylin_scores[:, None])),
        entropy(dab) + entropy(haematoxylin) - entropy(joint.reshape(len(joint), -1)),
    )
    return np.column_stack(features)


def _stained_levels(counts: np.ndarray) -> np.ndarray:
    """For each histogram, 1 at the levels above both Otsu's threshold and the background, else 0."""
    thresholds = np.maximum(otsu(counts), BACKGROUND // _BIN_WIDTH)
    return (thresholds[:, None] < _BIN_LEVELS).astype(float)


def _standard_scores(probabilities: np.ndarray) -> np.ndarray:
    """Each level's distance from the mean, in standard deviations; 0 for a stain of one level."""
    deviations = _BIN_LEVELS - (probabilities @ _BIN_LEVELS)[:, None]
    varies = np.count_nonzero(probabilities, axis=1) > 1
    return ratio(deviations, (varies * np.sqrt(np.vecdot(probabilities, deviations**2)))[:, None])


@njit(cache=True)
def _count_pixels(dab: np.ndarray, haematoxylin: np.ndarray, counts: np.ndarray) -> None:
    for index in range(len(dab)):
        counts[dab[index] // _BIN_WIDTH, haematoxylin[index] // _BIN_WIDTH] += 1
