"""Array helpers that the feature families share."""

import numpy as np
from numba import njit

from imaging.errors import ImageError


def interleaved_rows(rgb: np.ndarray) -> np.ndarray:
    """An RGB image as (height, 3 * width) bytes: contiguous and read-only, so a kernel compiles once."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise ImageError(f"Expected 8-bit RGB pixels, but got {rgb.dtype} of shape {rgb.shape}.")
    rows = np.ascontiguousarray(rgb).reshape(len(rgb), -1)
    rows.flags.writeable = False
    return rows


def quantise(rgb: np.ndarray, levels: int) -> np.ndarray:
    """Each pixel's colour number when every channel is cut into `levels` equal steps; blue counts fastest."""
    colours = np.empty(rgb.shape[:2], np.uint8)
    _quantise(interleaved_rows(rgb).ravel(), levels, colours.ravel())
    return colours


def colour_names(levels: int) -> list[str]:
    """The names of `quantise`'s colours, such as r2_g1_b0."""
    return [f"r{red}_g{green}_b{blue}" for red, green, blue in np.ndindex(levels, levels, levels)]


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or 0 where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """In bits, over the last axis."""
    return -np.vecdot(probabilities, np.log2(np.maximum(probabilities, np.finfo(float).tiny)))


@njit(cache=True)
def _quantise(pixels: np.ndarray, levels: int, colours: np.ndarray) -> None:
    steps = np.uint8(levels)
    for index in range(len(colours)):
        red = (pixels[3 * index] * steps) >> 8
        green = (pixels[3 * index + 1] * steps) >> 8
        blue = (pixels[3 * index + 2] * steps) >> 8
        colours[index] = (red * steps + green) * steps + blue
