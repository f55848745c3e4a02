"""Grey-level co-occurrence at one pixel in four directions."""

import cv2
import numpy as np
from numba import njit

from imaging.haralick import GREY_LEVELS

_DIRECTIONS = 4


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
