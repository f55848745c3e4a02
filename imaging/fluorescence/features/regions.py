"""Histograms, thresholds and grey levels of many labelled regions at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imaging.fluorescence.features import kernels

GREYS = np.arange(256)


@dataclass(frozen=True)
class Regions:
    """An int32 image of labels 1..count. Results have a row per label, and planes are uint8."""

    labels: np.ndarray
    count: int

    @cached_property
    def runs(self) -> np.ndarray:
        """The stretches of a line that share a label, as (label - 1, start, stop) in the flat image."""
        changes = np.ones(self.labels.shape, bool)
        np.not_equal(self.labels[:, 1:], self.labels[:, :-1], out=changes[:, 1:])
        starts = np.flatnonzero(changes)
        runs = np.stack(
            [self.labels.ravel()[starts] - 1, starts, np.append(starts[1:], changes.size)], axis=1
        )
        return runs[runs[:, 0] >= 0]

    @cached_property
    def areas(self) -> np.ndarray:
        row, start, stop = self.runs.T
        return np.bincount(row, stop - start, self.count).astype(int)

    def histograms(self, plane: np.ndarray, levels: int = 256) -> np.ndarray:
        counts = np.zeros((self.count, levels), np.int32)
        kernels.count_values(self.runs, plane.ravel(), counts)
        return counts

    def joint_histograms(self, first: np.ndarray, second: np.ndarray, levels: tuple[int, int]) -> np.ndarray:
        counts = np.zeros((self.count, *levels), np.int32)
        kernels.count_pairs(self.runs, first.ravel(), second.ravel(), counts)
        return counts

    def mapped(self, plane: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """The plane through a table of 256 values for each region, and 0 outside the regions."""
        result = np.zeros(plane.shape, np.uint8)
        kernels.look_up(self.runs, plane.ravel(), tables.astype(np.uint8, order="C"), result.ravel())
        return result

    def stretched(self, plane: np.ndarray, levels: int) -> np.ndarray:
        return self.mapped(plane, stretch_tables(self.histograms(plane), levels))


def stretch_tables(histograms: np.ndarray, levels: int) -> np.ndarray:
    """Grey levels 0..levels-1, spread for each row from black to its 99.5th percentile."""
    return np.minimum(GREYS * levels // (quantiles(histograms, (0.995,)) + 1), levels - 1)


def quantiles(histograms: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """For each row and share, the first bin at which that share of the counts is reached."""
    running = histograms.cumsum(axis=1)
    return np.stack([(running < share * running[:, -1:]).sum(axis=1) for share in shares], axis=1)
