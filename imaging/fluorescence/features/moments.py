"""Means, spreads and correlations of many variables in each compartment of each cell."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from imaging.fluorescence.features.zones import Zone, Zones
from imaging.statistics import ratio


@dataclass(frozen=True)
class Moments:
    """Sums of products of every pair of variables, the constant "one" among them.

    `products` is (cells, zones, variables, variables). Statistics pool the zones, and are NaN
    for a cell that has no pixel in them.
    """

    index: dict[str, int]
    products: np.ndarray

    @classmethod
    def of(cls, zones: Zones, variables: Mapping[str, np.ndarray]) -> Moments:
        """`variables` hold a value for each of the zones' listed pixels."""
        table = np.stack([np.ones(len(zones.pixels), np.float32), *variables.values()], dtype=np.float32)
        products = np.zeros((len(zones.bounds) - 1, len(table), len(table)), np.float32)
        for part, (start, stop) in enumerate(pairwise(zones.bounds.tolist())):
            if stop > start:
                block = table[:, start:stop]
                np.matmul(block, block.T, out=products[part])
        index = {name: position for position, name in enumerate(("one", *variables))}
        return cls(index, products.reshape(-1, len(Zone), len(table), len(table)))

    def over(self, zones: slice) -> Averages:
        sums = self.products[:, zones].sum(axis=1, dtype=float)
        return Averages(self.index, ratio(sums, sums[:, :1, :1], empty=np.nan))


@dataclass(frozen=True)
class Averages:
    """Each cell's mean product of every pair of variables, over one compartment."""

    index: dict[str, int]
    products: np.ndarray

    def mean(self, name: str, times: str = "one") -> np.ndarray:
        return self.products[:, self.index[name], self.index[times]]

    def weighted_mean(self, name: str, weight: str) -> np.ndarray:
        """Falls to the plain mean as the weight vanishes."""
        return (self.mean(name, weight) + 1e-6 * self.mean(name)) / (self.mean(weight) + 1e-6)

    def rms(self, name: str) -> np.ndarray:
        return np.sqrt(self.mean(name, name))

    def covariance(self, first: str, second: str) -> np.ndarray:
        return self.mean(first, second) - self.mean(first) * self.mean(second)

    def deviation(self, name: str) -> np.ndarray:
        return np.sqrt(np.maximum(self.covariance(name, name), 0))

    def correlation(self, first: str, second: str) -> np.ndarray:
        spread = (self.deviation(first) + 1e-2) * (self.deviation(second) + 1e-2)
        return np.clip(self.covariance(first, second) / spread, -1, 1)

    def slope(self, response: str, predictor: str) -> np.ndarray:
        return self.covariance(response, predictor) / (self.deviation(predictor) + 1e-2) ** 2
