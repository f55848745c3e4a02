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
