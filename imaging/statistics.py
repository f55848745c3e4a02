"""Small statistics of arrays and histograms, for fields and cores alike."""

import numpy as np


def ratio(numerator: np.ndarray, denominator: np.ndarray, empty: float = 0.0) -> np.ndarray:
    """The quotient, or `empty` where there is nothing to divide by."""
    result = np.full(np.broadcast_shapes(numerator.shape, denominator.shape), empty, float)
    return np.divide(numerator, denominator, out=result, where=denominator != 0)


def nan_mean(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the rows in which it is known."""
    return ratio(weights @ np.nan_to_num(rows), weights @ ~np.isnan(rows), empty=np.nan)


def quantile(values: np.ndarray, share: float) -> float:
    """The value that `share` of the others lie below.

    On an image with many equal pixels, np.partition and np.quantile take thirty times as long as a sort.
    """
    return float(np.sort(values, axis=None)[min(values.size - 1, int(share * values.size))])


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """Shannon entropy in bits along the last axis."""
    return -np.einsum("...i,...i", probabilities, np.log2(np.maximum(probabilities, 1e-30)))


def otsu(histograms: np.ndarray) -> np.ndarray:
    """Otsu's (1979) threshold, as a bin, of each row of (rows, bins). A row of one value gets 0."""
    below = histograms.cumsum(axis=1, dtype=float)
    mass = (histograms * np.arange(histograms.shape[1])).cumsum(axis=1, dtype=float)
    total, total_mass = below[:, -1:], mass[:, -1:]
    return ratio((total_mass * below - mass * total) ** 2, below * (total - below)).argmax(axis=1)
