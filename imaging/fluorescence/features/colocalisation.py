"""Overlap, correlation and mutual information between the protein and a reference channel."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from imaging.fluorescence.features.regions import GREYS, Columns, Regions, stretch_tables
from imaging.statistics import entropy, otsu, ratio

INFORMATION_LEVELS = 16


@dataclass(frozen=True)
class Stain:
    """A channel's pixels, and from its blur each region's Otsu mask and INFORMATION_LEVELS grey levels."""

    plane: np.ndarray
    mask: np.ndarray
    greys: np.ndarray

    @classmethod
    def within(cls, regions: Regions, plane: np.ndarray, smooth: np.ndarray) -> Stain:
        histograms = regions.histograms(smooth)
        mask = regions.mapped(smooth, otsu(histograms)[:, None] < GREYS)
        return cls(plane, mask, regions.mapped(smooth, stretch_tables(histograms, INFORMATION_LEVELS)))


def correlation(regions: Regions, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's coefficient in each region, and 0 where a channel is flat."""
    sums = np.zeros((regions.count, 5), np.int64)
    _sum_products(regions.runs, first.ravel(), second.ravel(), sums)
    x, y, xx, yy, xy = ratio(sums, regions.areas[:, None]).T
    return ratio(xy - x * y, np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 0)))


def mutual_information(regions: Regions, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In bits, between two planes of INFORMATION_LEVELS grey levels."""
    counts = regions.joint_histograms(first, second, (INFORMATION_LEVELS, INFORMATION_LEVELS))
    joint = ratio(counts, regions.areas[:, None, None])
    together = entropy(joint.reshape(regions.count, INFORMATION_LEVELS**2))
    return entropy(joint.sum(axis=1)) + entropy(joint.sum(axis=2)) - together


def colocalisation_features(regions: Regions, protein: Stain, reference: Stain, role: str) -> Columns:
    """For each region: Pearson's coefficient, mutual information in bits, and overlaps from 0 to 1.

    `role` names the reference. The kinds of feature are those of Newberg et al. (2009).
    """
    # Rows: in neither channel's objects, the protein's alone, the reference's alone, both.
    counts = regions.joint_histograms(protein.mask + 2 * reference.mask, protein.plane, (4, 256))
    area, light = counts.sum(axis=2).T, (counts @ GREYS).T
    return {
        f"correlation_{role}": correlation(regions, protein.plane, reference.plane),
        f"information_{role}": mutual_information(regions, protein.greys, reference.greys),
        f"overlap_area_{role}": ratio(area[3], area[1] + area[3]),
        f"overlap_coverage_{role}": ratio(area[3], area[2] + area[3]),
        f"overlap_intensity_{role}": ratio(light[3], light[1] + light[3]),
        f"overlap_fluorescence_{role}": ratio(light[2] + light[3], light.sum(axis=0)),
    }


@njit(cache=True, nogil=True)
def _sum_products(runs: np.ndarray, first: np.ndarray, second: np.ndarray, sums: np.ndarray) -> None:
    """Add a, b, a², b² and ab to `sums[row]`."""
    for run in range(len(runs)):
        sum_a = sum_b = sum_aa = sum_bb = sum_ab = np.int64(0)
        for pixel in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            a, b = np.int64(first[pixel]), np.int64(second[pixel])
            sum_a += a
            sum_b += b
            sum_aa += a * a
            sum_bb += b * b
            sum_ab += a * b
        for column, value in enumerate((sum_a, sum_b, sum_aa, sum_bb, sum_ab)):
            sums[runs[run, 0], column] += value
