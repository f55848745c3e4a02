"""RGB pixels in the forms that the compiled loops take."""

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
    _quantise(interleaved_rows(rgb).ravel(), np.uint8(levels), colours.ravel())
    return colours


def colour_names(levels: int) -> list[str]:
    """The names of `quantise`'s colours, such as r2_g1_b0."""
    return [f"r{red}_g{green}_b{blue}" for red, green, blue in np.ndindex(levels, levels, levels)]


@njit(cache=True)
def _quantise(pixels: np.ndarray, steps: np.uint8, colours: np.ndarray) -> None:
    for index in range(len(colours)):
        # The narrow types put more pixels in each vector instruction.
        colour = np.uint8(0)
        for channel in range(3):
            colour = np.uint8(colour * steps + np.uint8(np.uint16(pixels[3 * index + channel] * steps) >> 8))
        colours[index] = colour
