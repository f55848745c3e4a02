"""Texture by scale: the energy of the detail bands of a periodic Daubechies wavelet transform."""

import cv2
import numpy as np
from numba import njit

LEVELS = 5
BANDS = ("horizontal", "vertical", "diagonal")

# The four-tap Daubechies filters (db2).
_LOW_PASS = ((np.array([1, 3, 3, 1]) + np.sqrt(3) * np.array([1, 1, -1, -1])) / np.sqrt(32)).astype("f4")
_HIGH_PASS = _LOW_PASS[::-1] * np.array([1, -1, 1, -1], "f4")


def wavelet_energies(image: np.ndarray) -> np.ndarray:
    """The root mean square of each detail band, as (`LEVELS`, `BANDS`), finest level first."""
    energies = np.empty((LEVELS, len(BANDS)))
    smooth = image.astype(np.float32)
    for level in range(LEVELS):
        low, high = _split_rows(smooth)
        smooth, across = _split_rows(cv2.transpose(low))
        down, diagonal = _split_rows(cv2.transpose(high))
        # Each level leaves the image transposed, which swaps the next level's first two bands.
        bands = (across, down, diagonal) if level % 2 else (down, across, diagonal)
        energies[level] = [np.vdot(band, band) / band.size for band in bands]
    return np.sqrt(energies)


def _split_rows(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    halves = np.empty((2, (len(image) + 1) // 2, image.shape[1]), np.float32)
    _filter_rows(image, halves)
    return halves[0], halves[1]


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
