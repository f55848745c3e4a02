"""Grouped cross-validation. Each fold's classifier is fitted from that fold's training images alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from imaging.learning.examples import Examples
from imaging.learning.folds import grouped_folds
from imaging.learning.pipeline import Fitted, Recipe, fit


@dataclass(frozen=True)
class Fold:
    """`held` is a mask over the images that `fitted` has not seen."""

    held: np.ndarray
    fitted: Fitted


def held_out_masks(examples: Examples, *, folds: int, seed: int) -> Iterator[np.ndarray]:
    fold_of = grouped_folds(examples.labels, examples.groups, folds=folds, seed=seed)
    return (fold_of == fold for fold in np.unique(fold_of))


def cross_validate(
    examples: Examples, recipe: Recipe, *, folds: int, on_fold: Callable[[Fold], None] = lambda fold: None
) -> np.ndarray:
    """Out-of-fold probabilities, a row for each row of `examples.values`."""
    probabilities = np.empty((len(examples.values), len(examples.classes)))
    for held in held_out_masks(examples, folds=folds, seed=recipe.seed):
        fitted, rows = fit(examples.subset(~held), recipe), examples.rows_of(held)
        probabilities[rows] = fitted.predict(examples.values[rows])
        on_fold(Fold(held, fitted))
    return probabilities
