"""The colour features that ignore position: histogram, moments and characteristic curve."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numba import njit

from imaging.statistics import ratio
from imaging.tissue.paper.arrays import colour_names
from imaging.tissue.paper.palette import distinct_colours

_RGB_BINS = 8
_HUE_BINS, _SATURATION_BINS, _VALUE_BINS = _HSV_BINS = (20, 5, 5)
_CHANNELS = ("red", "green", "blue", "hue", "saturation", "value")
_PAIRS = np.array([*combinations(range(3), 2), *combinations(range(3, 6), 2)])

# The curve counts brown: hues in degrees, across 0, and values that leave out black pigment and glass.
_BROWN_FROM, _BROWN_UNTIL = 340, 50
_DARKEST, _BRIGHTEST = 26, 242
_CURVE_LIMITS = np.linspace(0.1, 0.5, 20)
_CURVE_POINTS = len(_CURVE_LIMITS)

# Colours are converted this many at a time, so that their channels stay in the processor's cache.
_CHUNK = 4096
_HUE_ANGLES = np.deg2rad(np.arange(360))
_HUE_DIRECTIONS = np.array([np.cos(_HUE_ANGLES), np.sin(_HUE_ANGLES)])

HISTOGRAM_NAMES = (
    *(f"histogram_{colour}" for colour in colour_names(_RGB_BINS)),
    *(f"histogram_h{hue:02}_s{saturation}_v{value}" for hue, saturation, value in np.ndindex(_HSV_BINS)),
)
MOMENT_NAMES = (
    *(f"moment_{name}_{kind}" for name in _CHANNELS for kind in ("mean", "variance", "skewness", "kurtosis")),
    *(f"moment_{_CHANNELS[first]}_{_CHANNELS[second]}_correlation" for first, second in _PAIRS),
    "moment_hue_cosine",
    "moment_hue_sine",
    "moment_hue_concentration",
)
CURVE_NAMES = tuple(f"curve_saturation_over_{limit:.3f}" for limit in _CURVE_LIMITS)


class ColourStatistics(NamedTuple):
    histogram: np.ndarray
    moments: np.ndarray
    curve: np.ndarray


def colour_statistics(rgb: np.ndarray) -> ColourStatistics:
    """The 1012 histogram bins, 33 moments and 20 points of the characteristic curve."""
    colours, counts = distinct_colours(rgb)
    pixel_count = rgb.shape[0] * rgb.shape[1]
    histogram, hues, curve = np.zeros(len(HISTOGRAM_NAMES)), np.zeros(360), np.zeros(_CURVE_POINTS + 1)
    powers, products = np.zeros((len(_CHANNELS), 4)), np.zeros(len(_PAIRS))
    channels = np.empty((len(_CHANNELS), _CHUNK))
    for start in range(0, len(counts), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        _convert_and_bin(colours[chunk].astype(np.int64), counts[chunk], channels, histogram, hues, curve)
        if start == 0:
            # Powers are taken about a colour of the image, so a constant channel has no variance at all.
            origin = channels[:, 0].copy()
        _add_powers(channels, counts[chunk].astype(float), origin, powers, products)
    hue_vector = _HUE_DIRECTIONS @ hues / pixel_count
    moments = _moments(origin, powers / pixel_count, products / pixel_count)
    return ColourStatistics(
        histogram=histogram / pixel_count,
        moments=np.concatenate([moments, hue_vector, [np.hypot(*hue_vector)]]),
        curve=curve[:0:-1].cumsum()[::-1] / pixel_count,
    )


def _moments(origin: np.ndarray, powers: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Mean, variance, skewness and excess kurtosis per channel, then the correlations of `_PAIRS`."""
    mean, square, cube, fourth = powers.T
    variance = np.maximum(square - mean**2, 0)
    skewness = ratio(cube - 3 * mean * square + 2 * mean**3, variance**1.5)
    central_fourth = fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    kurtosis = ratio(central_fourth - 3 * variance**2, variance**2)
    correlations = ratio(products - mean[_PAIRS].prod(axis=1), np.sqrt(variance[_PAIRS].prod(axis=1)))
    return np.append(np.column_stack([origin + mean, variance, skewness, kurtosis]), correlations)


@njit(cache=True, error_model="numpy")
def _convert_and_bin(
    colours: np.ndarray,
    counts: np.ndarray,
    channels: np.ndarray,
    histogram: np.ndarray,
    hues: np.ndarray,
    curve: np.ndarray,
) -> None:
    """Fills `channels` (0 to 1) and adds to the tallies. `curve[n]` gets the brown that passes n limits.

    Bins come from whole numbers, so a colour on an edge never falls on the wrong side by rounding.
    """
    for index in range(len(counts)):
        red, green, blue = colours[index, 0], colours[index, 1], colours[index, 2]
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        if value == red:
            sixths = green - blue + (6 * chroma if green < blue else 0)
        elif value == green:
            sixths = 2 * chroma + blue - red
        else:
            sixths = 4 * chroma + red - green
        channels[0, index] = red * (1 / 255)
        channels[1, index] = green * (1 / 255)
        channels[2, index] = blue * (1 / 255)
        channels[3, index] = sixths / max(6 * chroma, 1)
        channels[4, index] = chroma / max(value, 1)
        channels[5, index] = value * (1 / 255)

        count = counts[index]
        degrees = int(60 * sixths / max(chroma, 1))
        hues[degrees] += count
        histogram[((red >> 5) * _RGB_BINS + (green >> 5)) * _RGB_BINS + (blue >> 5)] += count
        saturation_bin = min(int(_SATURATION_BINS * chroma / max(value, 1)), _SATURATION_BINS - 1)
        value_bin = min(_VALUE_BINS * value // 255, _VALUE_BINS - 1)
        hsv_bin = (degrees * _HUE_BINS // 360 * _SATURATION_BINS + saturation_bin) * _VALUE_BINS + value_bin
        histogram[_RGB_BINS**3 + hsv_bin] += count
        if (degrees >= _BROWN_FROM or degrees < _BROWN_UNTIL) and _DARKEST <= value <= _BRIGHTEST:
            steps_past_first_limit = (_CURVE_POINTS - 1) * (10 * chroma - value) / (4 * value)
            curve[min(max(int(np.ceil(steps_past_first_limit)), 0), _CURVE_POINTS)] += count


@njit(cache=True, fastmath={"reassoc", "contract"})
def _add_powers(
    channels: np.ndarray, counts: np.ndarray, origin: np.ndarray, powers: np.ndarray, products: np.ndarray
) -> None:
    for channel in range(len(channels)):
        values = channels[channel]
        shift = origin[channel]
        for index in range(len(counts)):
            values[index] -= shift
        total = squares = cubes = fourths = 0.0
        for index in range(len(counts)):
            weighted, square = counts[index] * values[index], values[index] * values[index]
            total += weighted
            squares += weighted * values[index]
            cubes += weighted * square
            fourths += weighted * square * values[index]
        for power, amount in enumerate((total, squares, cubes, fourths)):
            powers[channel, power] += amount
    for pair in range(len(_PAIRS)):
        first, second = channels[_PAIRS[pair, 0]], channels[_PAIRS[pair, 1]]
        total = 0.0
        for index in range(len(counts)):
            total += counts[index] * first[index] * second[index]
        products[pair] += total
