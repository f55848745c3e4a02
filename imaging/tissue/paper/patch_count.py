"""Finds the number of patches whose protein fractions best separate the levels (Xue et al. 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import gammaincinv

from imaging.tissue.paper.baselines import images_by_level

PATCH_COUNTS = tuple(range(11, 202, 10))

_QUANTILES = (np.arange(1000) + 0.5) / 1000
# Keeps the fit valid where every patch has the same fraction, as in blank cores.
_MIN_MEAN, _MIN_VARIANCE = 1e-6, 1e-12


@dataclass(frozen=True)
class PatchCountSearch:
    """The gamma fits, as (repeats, counts, levels), and their distances, as (repeats, counts, pairs).

    Distances are in protein fraction, from 0 to 1.
    """

    counts: tuple[int, ...]
    levels: tuple[str, ...]
    shapes: np.ndarray
    scales: np.ndarray
    distances: np.ndarray

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(combinations(self.levels, 2))

    @property
    def summed_distances(self) -> np.ndarray:
        """For each count, the sum over pairs of levels, averaged over the repeats."""
        return self.distances.sum(axis=2).mean(axis=0)

    @property
    def best_count(self) -> int:
        """The smallest count with the largest summed distance."""
        return self.counts[int(self.summed_distances.argmax())]

    def rows(self) -> list[dict[str, int | float]]:
        """A table with a row per count, averaged over the repeats."""
        columns = {
            "summed_distance": self.summed_distances,
            "summed_distance_sd": self.distances.sum(axis=2).std(axis=0),
        }
        for (lower, higher), distances in zip(self.pairs, self.distances.mean(axis=0).T, strict=True):
            columns[f"distance_{lower}_{higher}"] = distances
        for index, level in enumerate(self.levels):
            columns[f"gamma_shape_{level}"] = self.shapes[..., index].mean(axis=0)
            columns[f"gamma_scale_{level}"] = self.scales[..., index].mean(axis=0)
        return [
            {"patch_count": count} | {name: float(values[row]) for name, values in columns.items()}
            for row, count in enumerate(self.counts)
        ]


def search_patch_count(
    fractions: Sequence[np.ndarray],
    levels: Sequence[str],
    groups: Sequence[str] | None = None,
    *,
    proteins_per_level: int = 100,
    repeats: int = 5,
    seed: int = 0,
) -> PatchCountSearch:
    """Searches `PATCH_COUNTS`, given each image's `patch_fractions`, level and protein (`groups`).

    Each repeat draws `proteins_per_level` proteins of each level, or all there are, with all their images of
    that level. Without `groups` each image is a protein. An image with fewer patches gives all of them.
    """
    images = images_by_level(levels, image_count=len(fractions))
    proteins = np.arange(len(fractions)) if groups is None else np.asarray(groups)
    if len(proteins) != len(fractions):
        raise ValueError(f"There are {len(fractions)} images but {len(proteins)} groups.")
    if min(proteins_per_level, repeats) < 1:
        raise ValueError("The proteins per level and the repeats must each be at least 1.")
    power_sums = np.array([_power_sums(np.asarray(image, float)) for image in fractions])

    random = np.random.default_rng(seed)
    shapes, scales = np.empty((2, repeats, len(PATCH_COUNTS), len(images)))
    for repeat in range(repeats):
        for level, indices in enumerate(images.values()):
            drawn = random.permutation(np.unique(proteins[indices]))[:proteins_per_level]
            pooled = power_sums[indices[np.isin(proteins[indices], drawn)]].sum(axis=0)
            shapes[repeat, :, level], scales[repeat, :, level] = _fit_gamma(pooled)
    return PatchCountSearch(PATCH_COUNTS, tuple(images), shapes, scales, _wasserstein(shapes, scales))


def _power_sums(fractions: np.ndarray) -> np.ndarray:
    """The number, sum and sum of squares of an image's first patches, as (3, counts)."""
    if fractions.ndim != 1 or not fractions.size or not np.all((fractions >= 0) & (fractions <= 1)):
        raise ValueError("Each image needs a list of one or more protein fractions, from 0 to 1.")
    running = np.cumsum(fractions ** np.arange(3)[:, None], axis=1)
    return running[:, np.minimum(PATCH_COUNTS, len(fractions)) - 1]


def _fit_gamma(power_sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(shape, scale) by moments: maximum likelihood is undefined once a patch has no protein."""
    patches, total, squares = power_sums
    mean = np.maximum(total / patches, _MIN_MEAN)
    variance = np.maximum(squares / patches - mean**2, _MIN_VARIANCE)
    return mean**2 / variance, variance / mean


def _wasserstein(shapes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The mean gap between the quantile functions of each pair of levels."""
    quantiles = gammaincinv(shapes[..., None], _QUANTILES) * scales[..., None]
    first, second = np.triu_indices(shapes.shape[-1], 1)
    return np.abs(quantiles[..., first, :] - quantiles[..., second, :]).mean(axis=-1)
