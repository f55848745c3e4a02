"""Cross-validation within a training set, for every choice that is made from data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imaging.learning.calibration import Calibration, fit_calibration
from imaging.learning.examples import Examples
from imaging.learning.folds import grouped_folds
from imaging.learning.learners.base import Learner

INNER_FOLDS = 3
# Folds are used until this many images have been held out: more would cost time and change little.
ENOUGH_IMAGES = 500


@dataclass(frozen=True)
class InnerFolds:
    """Pairs of training and held-out examples."""

    splits: list[tuple[Examples, Examples]]

    @classmethod
    def of(cls, examples: Examples, *, seed: int) -> InnerFolds:
        fold_of = grouped_folds(examples.labels, examples.groups, folds=INNER_FOLDS, seed=seed)
        used = [fold for fold in np.unique(fold_of) if (fold_of < fold).sum() < ENOUGH_IMAGES]
        return cls([(examples.subset(fold_of != fold), examples.subset(fold_of == fold)) for fold in used])

    def with_columns(self, columns: Sequence[np.ndarray]) -> InnerFolds:
        """Each split has its own, because each has ranked the features for itself."""
        pairs = zip(self.splits, columns, strict=True)
        return InnerFolds([(seen.with_columns(own), held.with_columns(own)) for (seen, held), own in pairs])

    def thinned(self, rows: int, seed: int) -> InnerFolds:
        return InnerFolds(
            [(seen.thinned(rows, seed), held.thinned(rows, seed)) for seen, held in self.splits]
        )

    def scores(self, learner: Learner) -> np.ndarray:
        return np.vstack([learner(seen).scores(held.values) for seen, held in self.splits]).astype(float)

    def calibrate(self, scores: Sequence[np.ndarray], *, by_row: bool) -> tuple[Calibration, float]:
        """The calibration of these learners' scores, and its loss."""
        parts = [held for _, held in self.splits]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("weights", "sizes", "labels", "groups")
        }
        held_out = replace(parts[0], values=scores[0], **joined)
        return fit_calibration(np.array(scores), held_out.as_single_rows() if by_row else held_out)
