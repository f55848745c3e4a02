"""Histograms, quantiles and centroids of all the labelled regions of an image at once.

Each compiled loop makes one pass over a flattened image, so the cost does not grow with the number of
regions. Indices are unsigned, which spares Numba its check for negative ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from imaging.statistics import ratio

GREYS = np.arange(256)


type Columns = dict[str, np.ndarray]  # By feature name, a value for each region.

DARK = 0.5  # Grey levels added to both sides of a ratio, so that black over black is 1.


@dataclass(frozen=True)
class Regions:
    """A (height, width) int32 image of labels 1..count. Results have a row per label; planes are uint8."""

    labels: np.ndarray
    count: int

    @cached_property
    def runs(self) -> np.ndarray:
        """The run-length encoding, as (runs, 3): label - 1, start and stop in the flattened image."""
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
        _count_values(self.runs, plane.ravel(), counts)
        return counts

    def joint_histograms(self, first: np.ndarray, second: np.ndarray, levels: tuple[int, int]) -> np.ndarray:
        counts = np.zeros((self.count, *levels), np.int32)
        _count_pairs(self.runs, first.ravel(), second.ravel(), counts)
        return counts

    def mapped(self, plane: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """The plane through a table of 256 values for each region, and 0 outside the regions."""
        result = np.zeros(plane.shape, np.uint8)
        _look_up(self.runs, plane.ravel(), tables.astype(np.uint8, order="C"), result.ravel())
        return result

    def stretched(self, plane: np.ndarray, levels: int) -> np.ndarray:
        """The plane in `levels` grey levels, stretched separately in each region."""
        return self.mapped(plane, stretch_tables(self.histograms(plane), levels))


def stretch_tables(histograms: np.ndarray, levels: int) -> np.ndarray:
    """Grey levels 0..levels-1, spread for each row from black to its 99.5th percentile."""
    return np.minimum(GREYS * levels // (quantiles(histograms, (0.995,)) + 1), levels - 1)


def quantiles(histograms: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """For each row and share, the first bin at which that share of the counts is reached."""
    running = histograms.cumsum(axis=1)
    return np.stack([(running < share * running[:, -1:]).sum(axis=1) for share in shares], axis=1)


def centres_of_fluorescence(regions: Regions, plane: np.ndarray) -> np.ndarray:
    """Each region's intensity-weighted centre, as (x, y) in pixels."""
    sums = np.zeros((regions.count, 3), np.int64)
    _sum_positions(regions.runs, plane.ravel(), plane.shape[1], sums)
    return ratio(sums[:, 1:], sums[:, :1])


@njit(cache=True, nogil=True)
def _count_values(runs: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[row, value]`."""
    for run in range(len(runs)):
        row = counts[runs[run, 0]]
        for pixel in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            row[values[pixel]] += 1


@njit(cache=True, nogil=True)
def _count_pairs(runs: np.ndarray, first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[row, first, second]`."""
    for run in range(len(runs)):
        row = counts[runs[run, 0]]
        for pixel in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            row[first[pixel], second[pixel]] += 1


@njit(cache=True, nogil=True)
def _sum_positions(runs: np.ndarray, light: np.ndarray, width: int, sums: np.ndarray) -> None:
    """Add the light, and the light times x and times y, to `sums[row]`."""
    for run in range(len(runs)):
        total = moment = np.int64(0)
        for pixel in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            total += np.int64(light[pixel])
            moment += np.int64(light[pixel]) * np.int64(pixel)
        y = runs[run, 1] // width
        for column, value in enumerate((total, moment - total * y * width, total * y)):
            sums[runs[run, 0], column] += value


@njit(cache=True, nogil=True)
def _look_up(runs: np.ndarray, values: np.ndarray, tables: np.ndarray, result: np.ndarray) -> None:
    """Map the pixels of each run through its own row of `tables`."""
    for run in range(len(runs)):
        table = tables[runs[run, 0]]
        for pixel in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            result[pixel] = table[values[pixel]]
