"""Haralick's 13 texture statistics, from grey-level co-occurrence at one pixel in four directions."""

import cv2
import numpy as np
from numba import njit

from imaging.tissue.paper.arrays import entropy, ratio

GREY_LEVELS = 32
STATISTICS = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
)

_DIRECTIONS = 4
_LEVELS = np.arange(GREY_LEVELS, dtype=float)
_SUMS = np.arange(2 * GREY_LEVELS - 1, dtype=float)


def cooccurrence(image: np.ndarray) -> np.ndarray:
    """Pairs of neighbours in a uint8 image cut to 32 grey levels, as (direction, level, level) counts.

    The directions are right, down and right, down, and down and left. Each pair counts once.
    """
    # The frame has a level of its own, which spares the kernel every edge case.
    framed = cv2.copyMakeBorder(image >> 3, 0, 1, 1, 1, cv2.BORDER_CONSTANT, value=(GREY_LEVELS,))
    counts = np.zeros((GREY_LEVELS, _DIRECTIONS, GREY_LEVELS + 1), np.uint32)
    _count_pairs(framed, counts.ravel())
    return counts[..., :GREY_LEVELS].swapaxes(0, 1)


def haralick_statistics(counts: np.ndarray) -> np.ndarray:
    """`STATISTICS` of each matrix in (..., 32, 32), made symmetric first. Entropies are in bits."""
    matrices = np.ascontiguousarray(counts).reshape(-1, GREY_LEVELS, GREY_LEVELS)
    margins, differences = np.zeros((2, len(matrices), GREY_LEVELS))
    sums = np.zeros((len(matrices), len(_SUMS)))
    second_moment, joint_entropy = np.zeros((2, len(matrices)))
    _project(matrices, margins, sums, differences, second_moment, joint_entropy)

    variance = _variance(margins, _LEVELS)
    contrast = differences @ _LEVELS**2
    margin_entropy = entropy(margins)
    shared_bits = np.maximum(2 * margin_entropy - joint_entropy, 0)
    statistics = (
        second_moment,
        contrast,
        1 - ratio(contrast, 2 * variance),
        variance,
        differences @ (1 / (1 + _LEVELS**2)),
        sums @ _SUMS,
        _variance(sums, _SUMS),
        entropy(sums),
        joint_entropy,
        _variance(differences, _LEVELS),
        entropy(differences),
        -ratio(shared_bits, margin_entropy),
        np.sqrt(-np.expm1(-2 * shared_bits)),
    )
    return np.column_stack(statistics).reshape(*counts.shape[:-2], len(STATISTICS))


def _variance(probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.vecdot(probabilities, (values - (probabilities @ values)[:, None]) ** 2)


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


@njit(cache=True, error_model="numpy")
def _project(
    matrices: np.ndarray,
    margins: np.ndarray,
    sums: np.ndarray,
    differences: np.ndarray,
    second_moment: np.ndarray,
    joint_entropy: np.ndarray,
) -> None:
    """All that needs a whole matrix, from one pass over its lower triangle."""
    for index in range(len(matrices)):
        matrix = matrices[index]
        pairs = 0
        for count in matrix.flat:
            pairs += count
        for high in range(GREY_LEVELS):
            for low in range(high + 1):
                cells = 1 if low == high else 2
                both_ways = matrix[high, low] + matrix[low, high]
                if both_ways:
                    chance = both_ways / (2 * pairs)
                    margins[index, high] += chance
                    margins[index, low] += chance * (cells - 1)
                    sums[index, high + low] += chance * cells
                    differences[index, high - low] += chance * cells
                    second_moment[index] += chance * chance * cells
                    joint_entropy[index] -= chance * np.log2(chance) * cells
