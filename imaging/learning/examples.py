"""Labelled images, in the form that every learner takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Examples:
    """`values` and `weights` have a row per cell, or per image; `sizes` counts each image's rows, in order.

    `labels` (images x classes, boolean) and `groups` are per image. Images of one group share a protein,
    so they are never split between training and testing.
    """

    values: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    classes: tuple[str, ...]
    multi_label: bool

    @cached_property
    def row_labels(self) -> np.ndarray:
        return self.labels.repeat(self.sizes, axis=0)

    def rows_of(self, images: np.ndarray) -> np.ndarray:
        """A mask over rows, from a mask over images."""
        return images.repeat(self.sizes)

    def subset(self, images: np.ndarray) -> Examples:
        rows = self.rows_of(images)
        return replace(
            self,
            values=self.values[rows],
            weights=self.weights[rows],
            sizes=self.sizes[images],
            labels=self.labels[images],
            groups=self.groups[images],
        )

    def thinned(self, rows: int, seed: int) -> Examples:
        """About this many rows at most, in whole images."""
        if len(self.values) <= rows:
            return self
        order = np.random.default_rng(seed).permutation(len(self.sizes))
        kept = np.zeros(len(order), bool)
        kept[order[: np.searchsorted(self.sizes[order].cumsum(), rows) + 1]] = True
        return self.subset(kept)

    def capped(self, rows: int, seed: int) -> Examples:
        """At most this many rows of each image, the heaviest first."""
        if self.sizes.max() <= rows:
            return self
        image = np.arange(len(self.sizes)).repeat(self.sizes)
        order = np.lexsort((np.random.default_rng(seed).random(len(image)), -self.weights, image))
        place = np.arange(len(image)) - (self.sizes.cumsum() - self.sizes)[image]
        kept = order[place < rows]
        sizes = np.minimum(self.sizes, rows)
        return replace(self, values=self.values[kept], weights=self.weights[kept], sizes=sizes)

    def with_columns(self, columns: np.ndarray) -> Examples:
        return replace(self, values=self.values.take(columns, axis=1))

    def as_single_rows(self) -> Examples:
        """Every cell as an image of its own."""
        sizes = np.ones(len(self.values), int)
        return replace(self, sizes=sizes, labels=self.row_labels, groups=self.groups.repeat(self.sizes))

    def balanced_weights(self) -> np.ndarray:
        """A weight per row, of mean 1, under which a rare class counts as much as a common one."""
        rarity = 1 / np.maximum(self.weights @ self.row_labels, 1)
        weights = self.weights * (self.row_labels @ rarity) / self.row_labels.sum(axis=1)
        return weights / weights.mean()


def vote(probabilities: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each image's weighted mean over its rows."""
    starts = sizes.cumsum() - sizes
    totals = np.add.reduceat(probabilities * weights[:, None], starts)
    return totals / np.add.reduceat(weights, starts)[:, None]
