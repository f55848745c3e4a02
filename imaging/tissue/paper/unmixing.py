"""Linear spectral unmixing of 255 - RGB into haematoxylin and DAB, on one scale for every image."""

import numpy as np
from numba import njit

from imaging.tissue.paper.arrays import interleaved_rows

# Haematoxylin, then DAB, as published by Xue et al. (2020).
STAIN_COLOURS = np.array([[57.107, 56.532, 42.482], [43.673, 55.591, 64.186]])
# Up to this amount is background: glass, and what leaks in from the other stain.
BACKGROUND = 23

_FRACTION_BITS = 16
# One unit of a stain darkens the channels by one grey level (root mean square), so amounts fit a byte.
_UNIT_COLOURS = STAIN_COLOURS / np.sqrt(np.mean(STAIN_COLOURS**2, axis=1, keepdims=True))
_HAEMATOXYLIN_WEIGHTS, _DAB_WEIGHTS = (
    np.rint(weights * 2**_FRACTION_BITS).astype(np.int32) for weights in np.linalg.pinv(_UNIT_COLOURS).T
)


def unmix(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares amounts of (haematoxylin, DAB), each uint8 of shape (height, width)."""
    return _stain(rgb, _HAEMATOXYLIN_WEIGHTS), unmix_dab(rgb)


def unmix_dab(rgb: np.ndarray) -> np.ndarray:
    """The DAB half of `unmix`."""
    return _stain(rgb, _DAB_WEIGHTS)


def _stain(rgb: np.ndarray, weights: np.ndarray) -> np.ndarray:
    amounts = np.empty(rgb.shape[:2], np.uint8)
    _project(interleaved_rows(rgb).ravel(), weights, amounts.ravel())
    return amounts


@njit(cache=True)
def _project(pixels: np.ndarray, weights: np.ndarray, amounts: np.ndarray) -> None:
    red, green, blue = weights[0], weights[1], weights[2]
    offset = 255 * (red + green + blue) + (1 << (_FRACTION_BITS - 1))
    for index in range(len(amounts)):
        light = red * pixels[3 * index] + green * pixels[3 * index + 1] + blue * pixels[3 * index + 2]
        # Narrowing to 32 bits doubles the pixels per vector instruction.
        amount = np.int32(np.int32(offset - light) >> _FRACTION_BITS)
        amounts[index] = min(max(amount, np.int32(0)), np.int32(255))
