"""Folds that keep each protein, and whatever is tied to it, on one side."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def connect(links: Iterable[tuple[Hashable, Hashable]]) -> dict[Hashable, int]:
    """A group for everything that is named: things linked directly or through others share one."""
    index: dict[Hashable, int] = {}
    ends = np.array([[index.setdefault(end, len(index)) for end in link] for link in links]).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), ends.T.astype(int)), shape=(len(index), len(index)))
    return dict(zip(index, connected_components(graph, directed=False)[1].tolist(), strict=True))


def groups_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(groups[column])) for column in labels.T])


def grouped_folds(labels: np.ndarray, groups: np.ndarray, *, folds: int, seed: int) -> np.ndarray:
    """Each image's fold, from 0. There are fewer folds only if there are fewer groups.

    Groups with rare classes are dealt first, each to the fold that has least of its classes.
    """
    member = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((member.max() + 1, labels.shape[1]))
    np.add.at(counts, member, labels)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    rarest = np.where(counts > 0, (counts > 0).sum(axis=0), np.inf).min(axis=1)
    order = np.lexsort((np.random.default_rng(seed).random(len(counts)), rarest))
    folds = min(folds, len(counts))
    held, sizes, fold_of = np.zeros((folds, labels.shape[1])), np.zeros(folds), np.empty(len(counts), int)
    for group in order:
        fold = fold_of[group] = np.lexsort((sizes, held @ shares[group]))[0]
        held[fold] += shares[group]
        sizes[fold] += counts[group].sum()
    return fold_of[member]
