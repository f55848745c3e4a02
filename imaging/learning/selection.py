"""Ranks features, best first."""

import math

import numpy as np

from imaging.learning.discriminant import discriminant_ranking
from imaging.learning.examples import Examples
from imaging.learning.learners.trees import fit_forest

MOST_FEATURES = 150
_COUNTS = (5, 10, 20, 40, 70, 100)
_IMPORTANCE_TREES, _IMPORTANCE_ROWS = 200, 4000


def rank_features(examples: Examples, *, selection: str, seed: int) -> np.ndarray:
    """Up to MOST_FEATURES columns, by "sda" or by "forest" importance."""
    if selection == "sda":
        return discriminant_ranking(examples.values, examples.row_labels, limit=MOST_FEATURES)
    trees = fit_forest(
        examples.thinned(_IMPORTANCE_ROWS, seed),
        trees=_IMPORTANCE_TREES,
        split_features=math.isqrt(examples.values.shape[1]),
        seed=seed,
    )
    return np.argsort(-trees.forest.feature_importances_, kind="stable")[:MOST_FEATURES]


def counts_to_try(ranked: int) -> list[int]:
    return [*(count for count in _COUNTS if count < ranked), ranked]
