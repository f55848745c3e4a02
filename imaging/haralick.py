"""Haralick's (1973) thirteen texture statistics, from grey-level co-occurrence matrices."""

import numpy as np
from numba import njit

from imaging.statistics import entropy, ratio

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

_LEVELS = np.arange(GREY_LEVELS, dtype=float)
_SUMS = np.arange(2 * GREY_LEVELS - 1, dtype=float)


def haralick_statistics(counts: np.ndarray) -> np.ndarray:
    """The (..., 13) `STATISTICS` of (..., 32, 32) co-occurrence counts, which are made symmetric first.

    The definitions are those of Haralick, Shanmugam and Dinstein (1973). Entropies are in bits.
    """
    matrices = np.ascontiguousarray(counts).reshape(-1, GREY_LEVELS, GREY_LEVELS)
    margins, differences = np.zeros((2, len(matrices), GREY_LEVELS))
    sums = np.zeros((len(matrices), len(_SUMS)))
    second_moment, joint_entropy = np.zeros((2, len(matrices)))
    _sum_matrices(matrices, margins, sums, differences, second_moment, joint_entropy)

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


@njit(cache=True, error_model="numpy")
def _sum_matrices(
    matrices: np.ndarray,
    margins: np.ndarray,
    sums: np.ndarray,
    differences: np.ndarray,
    second_moment: np.ndarray,
    joint_entropy: np.ndarray,
) -> None:
    """Fills in the marginal, sum and difference distributions and two totals, in one pass per matrix."""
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
                    probability = both_ways / (2 * pairs)
                    margins[index, high] += probability
                    margins[index, low] += probability * (cells - 1)
                    sums[index, high + low] += probability * cells
                    differences[index, high - low] += probability * cells
                    second_moment[index] += probability * probability * cells
                    joint_entropy[index] -= probability * np.log2(probability) * cells
