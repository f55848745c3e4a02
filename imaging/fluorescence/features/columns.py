"""Features as columns: a name, and a value for each region."""

from functools import cache

import numpy as np

Columns = dict[str, np.ndarray]

DARK = 0.5  # grey levels added to both sides of a ratio, so that black over black is 1

_ROLE_BY_WORD = {
    "nucleus": "nucleus",
    "nuclear": "nucleus",
    "perinuclear": "nucleus",
    "cytoplasm": "nucleus",
    "microtubules": "microtubules",
    "er": "er",
}


@cache
def references_needed(name: str) -> frozenset[str]:
    """The reference channels without which a feature is missing. Its name says which."""
    return frozenset(_ROLE_BY_WORD[word] for word in name.split("_") if word in _ROLE_BY_WORD)


def ratio(numerator: np.ndarray, denominator: np.ndarray, empty: float = 0.0) -> np.ndarray:
    """The quotient, or `empty` where there is nothing to divide by."""
    result = np.full(np.broadcast_shapes(numerator.shape, denominator.shape), empty, float)
    return np.divide(numerator, denominator, out=result, where=denominator != 0)


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """Shannon entropy in bits along the last axis."""
    return -np.einsum("...i,...i", probabilities, np.log2(np.maximum(probabilities, 1e-30)))
