"""Feature ranking by stepwise discriminant analysis (SDA) or by random-forest importance."""

import math

import numpy as np
from scipy.linalg.blas import dger, dsyrk
from scipy.special import fdtrc

from imaging.learning.examples import Examples
from imaging.learning.learners import fit_forest

MAX_FEATURES = 150
_COUNTS = (5, 10, 20, 40, 70, 100)
_IMPORTANCE_TREES, _IMPORTANCE_ROWS = 200, 4000

# A feature enters when its F test is significant at the first level, and leaves past the second.
ENTER_BELOW = 0.15
REMOVE_ABOVE = 0.2
# A feature is redundant when those in the model leave less than this share of its variance unexplained.
TOLERANCE = 1e-4
_CHUNK = 4096


def rank_features(examples: Examples, *, selection: str, seed: int) -> np.ndarray:
    """Up to MAX_FEATURES columns, by "sda" or by "forest" importance."""
    if selection == "sda":
        return discriminant_ranking(examples.values, examples.row_labels, limit=MAX_FEATURES)
    trees = fit_forest(
        examples.subsampled(_IMPORTANCE_ROWS, seed),
        trees=_IMPORTANCE_TREES,
        split_features=math.isqrt(examples.values.shape[1]),
        seed=seed,
    )
    return np.argsort(-trees.forest.feature_importances_, kind="stable")[:MAX_FEATURES]


def counts_to_try(ranked: int) -> list[int]:
    """The numbers of top features that inner cross-validation chooses among."""
    return [*(count for count in _COUNTS if count < ranked), ranked]


def discriminant_ranking(values: np.ndarray, labels: np.ndarray, *, limit: int) -> np.ndarray:
    """Up to `limit` columns of `values` (rows x features), in order of entry (Jennrich 1977).

    Each step enters the feature that lowers Wilks' lambda most, or removes one that is no longer significant.
    `labels` is boolean, rows x classes; with several labels per row, the test is that of a multivariate
    regression on them. The best feature always enters. A step is one sweep of two scatter matrices.
    """
    within, total, between_df = _scatter(values, labels)
    inside, ranking = np.zeros(len(total), bool), list[int]()
    for _ in range(4 * limit):
        size = len(ranking)
        error_df = len(values) - 1 - between_df - size
        unexplained, overall = within.diagonal(), total.diagonal()
        with np.errstate(divide="ignore", invalid="ignore"):
            # A swept diagonal holds reciprocals, so this is lambda's factor on entry and on removal.
            factor = unexplained / overall
            to_enter = np.where(~inside & (overall > TOLERANCE), 1 / factor - 1, -np.inf) * max(error_df, 1)
            to_remove = np.where(inside, factor - 1, np.inf) * (error_df + 1)
        best, worst = int(to_enter.argmax()), int(to_remove.argmin())
        if size > 1 and fdtrc(between_df, error_df + 1, max(to_remove[worst], 0) / between_df) > REMOVE_ABOVE:
            feature = worst
            ranking.remove(worst)
        elif size < limit and np.isfinite(to_enter[best]):
            significant = (
                error_df > 0 and fdtrc(between_df, error_df, to_enter[best] / between_df) < ENTER_BELOW
            )
            if size and not significant:
                break
            feature = best
            ranking.append(best)
        else:
            break
        for matrix in (within, total):
            _sweep(matrix, feature, back=inside[feature])
        inside[feature] ^= True
    return np.array(ranking, int)


def _scatter(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Within-class and total scatter, as correlations, and the labels' degrees of freedom."""
    basis, strengths, _ = np.linalg.svd(labels - labels.mean(axis=0), full_matrices=False)
    basis = basis[:, strengths > 1e-6]
    mean, width = values.mean(axis=0, dtype=float), values.shape[1]
    total, explained = np.zeros((width, width), order="F"), np.zeros((basis.shape[1], width))
    for start in range(0, len(values), _CHUNK):
        centred = values[start : start + _CHUNK] - mean
        total = dsyrk(1.0, centred.T, beta=1.0, c=total, overwrite_c=True)
        explained += basis[start : start + _CHUNK].T @ centred
    total += np.triu(total, 1).T
    scale = np.divide(1, np.sqrt(total.diagonal()), out=np.zeros(width), where=total.diagonal() > 1e-20)
    total *= np.outer(scale, scale)
    explained *= scale
    # The small ridge keeps a feature that separates the classes perfectly from dividing by zero.
    within = total - explained.T @ explained + 1e-10 * np.eye(width)
    return np.asfortranarray(within), total, max(basis.shape[1], 1)


def _sweep(matrix: np.ndarray, pivot: int, *, back: bool) -> None:
    column, divisor = matrix[:, pivot].copy(), matrix[pivot, pivot]
    dger(-1 / divisor, column, column, a=matrix, overwrite_a=True)
    matrix[pivot] = matrix[:, pivot] = column / (-divisor if back else divisor)
    matrix[pivot, pivot] = -1 / divisor
