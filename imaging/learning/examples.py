"""Labelled images in the form that learners take, their grouped folds, and channel dropout."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imaging.fluorescence.features.measure import references_needed

DROPPED_ROLES = (("er",), ("microtubules",), ("er", "microtubules"))
DROPOUT_SHARE = 0.25
# A smaller training set needs every channel of every image.
MIN_IMAGES_FOR_DROPOUT = 100

type ColumnSets = tuple[tuple[int, ...], ...]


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

    def subsampled(self, rows: int, seed: int) -> Examples:
        """About this many rows at most, in whole images."""
        if len(self.values) <= rows:
            return self
        order = np.random.default_rng(seed).permutation(len(self.sizes))
        kept = np.zeros(len(order), bool)
        kept[order[: np.searchsorted(self.sizes[order].cumsum(), rows) + 1]] = True
        return self.subset(kept)

    def capped(self, rows: int, seed: int) -> Examples:
        """At most this many rows of each image, those of highest weight first."""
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
    """Images x classes: each image's weighted mean over its rows of `probabilities` (rows x classes)."""
    starts = sizes.cumsum() - sizes
    totals = np.add.reduceat(probabilities * weights[:, None], starts)
    return totals / np.add.reduceat(weights, starts)[:, None]


def connected_groups(links: Iterable[tuple[Hashable, Hashable]]) -> dict[Hashable, int]:
    """A group number for each end of the links. Ends that are linked, even indirectly, share it."""
    index: dict[Hashable, int] = {}
    ends = np.array([[index.setdefault(end, len(index)) for end in link] for link in links]).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), ends.T.astype(int)), shape=(len(index), len(index)))
    return dict(zip(index, connected_components(graph, directed=False)[1].tolist(), strict=True))


def groups_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(groups[column])) for column in labels.T])


def grouped_folds(labels: np.ndarray, groups: np.ndarray, *, folds: int, seed: int) -> np.ndarray:
    """Each image's fold, from 0, stratified by `labels` (images x classes, boolean) with `groups` kept whole.

    Groups with rare classes are assigned first, each to the fold that has least of its classes.
    Unlike scikit-learn's StratifiedGroupKFold, this allows several labels per image.
    """
    member = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((member.max() + 1, labels.shape[1]))
    np.add.at(counts, member, labels)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    rarest = np.where(counts > 0, (counts > 0).sum(axis=0), np.inf).min(axis=1)
    order = np.lexsort((np.random.default_rng(seed).random(len(counts)), rarest))
    held, sizes, fold_of = np.zeros((folds, labels.shape[1])), np.zeros(folds), np.empty(len(counts), int)
    for group in order:
        fold = fold_of[group] = np.lexsort((sizes, held @ shares[group]))[0]
        held[fold] += shares[group]
        sizes[fold] += counts[group].sum()
    return fold_of[member]


def reference_columns(names: Sequence[str]) -> ColumnSets:
    """For each entry of DROPPED_ROLES, the columns that cannot be measured without those channels."""
    return tuple(
        tuple(column for column, name in enumerate(names) if references_needed(name) & set(roles))
        for roles in DROPPED_ROLES
    )


def drop_channels(examples: Examples, column_sets: ColumnSets, seed: int) -> Examples:
    """Channel dropout: sets one column set to NaN in some images, so that a classifier can do without it."""
    if not any(column_sets) or len(examples.sizes) < MIN_IMAGES_FOR_DROPOUT:
        return examples
    draws = np.random.default_rng(seed).random(len(examples.sizes))
    chosen_set = (draws / DROPOUT_SHARE * len(column_sets)).astype(int)
    values = examples.values.copy()
    for number, columns in enumerate(column_sets):
        values[np.ix_(examples.rows_of(chosen_set == number), np.array(columns, int))] = np.nan
    return replace(examples, values=values)
