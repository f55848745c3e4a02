"""Linear spectral unmixing of 255 - RGB into haematoxylin and DAB, on one scale for every image."""

import cv2
import numpy as np
from numba import njit

from imaging.errors import ImageError

# Haematoxylin, then DAB, as published by Xue et al. (2020).
STAIN_COLOURS = np.array([[57.107, 56.532, 42.482], [43.673, 55.591, 64.186]])
# Up to this amount is background: glass, and what leaks in from the other stain.
BACKGROUND = 23
# A pixel darker than this in every channel has no colour to unmix: it is padding, print or pigment.
BLACK = 8
# The glass of the Atlas's scans, which the published stain colours and thresholds assume.
ATLAS_WHITE = 240

_FRACTION_BITS = 16
# One unit of a stain darkens the channels by one grey level (root mean square), so amounts fit a byte.
_UNIT_COLOURS = STAIN_COLOURS / np.sqrt(np.mean(STAIN_COLOURS**2, axis=1, keepdims=True))
_HAEMATOXYLIN_WEIGHTS, _DAB_WEIGHTS = (
    np.rint(weights * 2**_FRACTION_BITS).astype(np.int32) for weights in np.linalg.pinv(_UNIT_COLOURS).T
)


def unmix(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares amounts of haematoxylin and of DAB, by the stain colours of Xue et al. (2020).

    `rgb` is (height, width, 3) uint8, and each result is (height, width) uint8. One unit darkens the channels
    by one grey level.
    """
    return _stain(rgb, _HAEMATOXYLIN_WEIGHTS, black=0), _stain(rgb, _DAB_WEIGHTS, black=0)


def protein_channel(rgb: np.ndarray) -> np.ndarray:
    """The (height, width) uint8 amount of DAB, with background and black pixels set to 0."""
    dab = _stain(rgb, _DAB_WEIGHTS, black=BLACK)
    return cv2.threshold(dab, BACKGROUND, 255, cv2.THRESH_TOZERO, dst=dab)[1]


def balance_white(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Scales each channel of a uint8 image so that its glass, of RGB colour `white`, becomes ATLAS_WHITE."""
    return cv2.transform(rgb, np.diag(ATLAS_WHITE / np.maximum(white, 1.0)))


def _stain(rgb: np.ndarray, weights: np.ndarray, *, black: int) -> np.ndarray:
    amounts = np.empty(rgb.shape[:2], np.uint8)
    _project(interleaved_rows(rgb).ravel(), weights, np.uint8(black), amounts.ravel())
    return amounts


@njit(cache=True)
def _project(pixels: np.ndarray, weights: np.ndarray, black: np.uint8, amounts: np.ndarray) -> None:
    red_weight, green_weight, blue_weight = weights[0], weights[1], weights[2]
    offset = 255 * (red_weight + green_weight + blue_weight) + (1 << (_FRACTION_BITS - 1))
    for index in range(len(amounts)):
        red, green, blue = pixels[3 * index], pixels[3 * index + 1], pixels[3 * index + 2]
        light = red_weight * red + green_weight * green + blue_weight * blue
        # Narrowing to 32 bits doubles the pixels per vector instruction.
        amount = np.int32(np.int32(offset - light) >> _FRACTION_BITS)
        amount = min(max(amount, np.int32(0)), np.int32(255))
        amounts[index] = amount if max(red, green, blue) >= black else np.int32(0)


def interleaved_rows(rgb: np.ndarray) -> np.ndarray:
    """An RGB image as (height, 3 * width) bytes: contiguous and read-only, so a kernel compiles once."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise ImageError(f"Expected 8-bit RGB pixels, but got {rgb.dtype} of shape {rgb.shape}.")
    rows = np.ascontiguousarray(rgb).reshape(len(rgb), -1)
    rows.flags.writeable = False
    return rows
