"""Local binary patterns of the 3 x 3 neighbourhood, with each pattern's rotations counted as one."""

import numpy as np
from numba import njit

_CODES = np.arange(256)
_SMALLEST_ROTATIONS = np.min([(_CODES >> turn | _CODES << (8 - turn)) & 255 for turn in range(8)], axis=0)
PATTERN_CODES, _PATTERN_OF_CODE = np.unique(_SMALLEST_ROTATIONS, return_inverse=True)


def binary_pattern_histogram(image: np.ndarray) -> np.ndarray:
    """The share of inner pixels with each of the 36 `PATTERN_CODES`. A neighbour no darker sets its bit."""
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
        # Four tables in turn, so that a flat area does not queue on one counter.
        for x in range(len(codes)):
            counts[x & 3, codes[x]] += 1
