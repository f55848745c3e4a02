"""Haralick texture, threshold adjacency statistics and edge features."""

import cv2
import numpy as np
from numba import njit

from imaging.fluorescence.features.regions import GREYS, Columns, Regions
from imaging.haralick import GREY_LEVELS, STATISTICS, haralick_statistics
from imaging.statistics import ratio

DOWNSAMPLINGS = (1, 2, 4)
ADJACENCY_MARGIN = 30
DIRECTIONS = 8

_SHORT_NAMES = {"angular_second_moment": "energy", "inverse_difference_moment": "homogeneity"}
_STATISTICS = [_SHORT_NAMES.get(name, name).replace("_correlation", "") for name in STATISTICS]


def texture_features(regions: Regions, protein: np.ndarray) -> Columns:
    """Haralick features of a (height, width) uint8 plane in each region, at each of DOWNSAMPLINGS."""
    columns: Columns = {}
    for step in DOWNSAMPLINGS:
        coarse = regions if step == 1 else Regions(regions.labels[::step, ::step].copy(), regions.count)
        padded = np.pad(protein, [(0, -side % step) for side in protein.shape], mode="edge")
        binned = cv2.resize(padded, coarse.labels.shape[::-1], interpolation=cv2.INTER_AREA)
        greys = coarse.stretched(binned, GREY_LEVELS)
        columns |= {f"texture_{name}_{step}x": values for name, values in haralick(coarse, greys).items()}
    return columns


def haralick(regions: Regions, greys: np.ndarray) -> Columns:
    """Haralick's (1973) thirteen statistics of each region, as their mean and range over four directions."""
    one_way = np.zeros((regions.count, 4, GREY_LEVELS, GREY_LEVELS), np.uint32)
    steps = np.array([1, *(greys.shape[1] + 2 + np.array([1, 0, -1]))], np.uint64)
    _count_neighbours(np.pad(regions.labels, 1).ravel(), np.pad(greys, 1).ravel(), steps, one_way)
    by_direction = haralick_statistics(one_way)
    names = [*_STATISTICS, *(f"{name}_range" for name in _STATISTICS)]
    return dict(zip(names, [*by_direction.mean(axis=1).T, *np.ptp(by_direction, axis=1).T], strict=True))


@njit(cache=True, nogil=True)
def _count_neighbours(labels: np.ndarray, values: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> None:
    """Add neighbours that share a label to `counts[label - 1, direction, value, neighbour's value]`.

    Images are flat and padded with label 0; `steps` leads to the neighbour in each of four directions.
    """
    for pixel in range(np.uint64(labels.size)):
        label = labels[pixel]
        if label:
            for direction in range(4):
                neighbour = pixel + steps[direction]
                if labels[neighbour] == label:
                    counts[np.uint64(label - 1), direction, values[pixel], values[neighbour]] += 1


def adjacency_features(regions: Regions, stretched: np.ndarray) -> Columns:
    """Threshold adjacency statistics (Hamilton et al. 2007), nine for each of three intensity ranges."""
    bright = regions.histograms(stretched) * (GREYS > ADJACENCY_MARGIN)
    mean = ratio(bright @ GREYS, bright.sum(axis=1), empty=np.inf)[:, None]
    ranges = {
        "near_mean": abs(GREYS - mean) < ADJACENCY_MARGIN,
        "above_low": mean - ADJACENCY_MARGIN < GREYS,
        "above_mean": mean < GREYS,
    }
    return {
        f"adjacency_{name}_{neighbours}": shares
        for name, tables in ranges.items()
        for neighbours, shares in enumerate(adjacency(regions, regions.mapped(stretched, tables)).T)
    }


def adjacency(regions: Regions, mask: np.ndarray) -> np.ndarray:
    """The shares of each region's masked pixels that have 0 to 8 masked neighbours."""
    around = cv2.boxFilter(mask, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT) - mask
    counts = regions.joint_histograms(mask, around, (2, 9))[:, 1]
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def edge_features(regions: Regions, stretched: np.ndarray) -> Columns:
    """How much of a region is Canny edge, and how evenly its gradients are spread over directions."""
    across, down = cv2.spatialGradient(stretched)
    edges = (cv2.Canny(across, down, 80, 200, L2gradient=True) > 0).view(np.uint8)
    strength, angle = cv2.cartToPolar(across.astype(np.float32), down.astype(np.float32))
    direction = np.bitwise_and(cv2.convertScaleAbs(angle, alpha=DIRECTIONS / np.pi), DIRECTIONS - 1)
    counts = regions.joint_histograms(
        direction, cv2.convertScaleAbs(strength, alpha=1 / 6), (DIRECTIONS, 256)
    )
    weights = counts @ (GREYS * 0.75)
    shares = np.sort(ratio(weights, weights.sum(axis=1, keepdims=True)), axis=1)
    return {
        "edge_fraction": ratio(regions.histograms(edges, 2)[:, 1], regions.areas),
        "edge_strength": ratio(weights.sum(axis=1), regions.areas),
        "edge_direction_homogeneity": (shares**2).sum(axis=1),
        "edge_direction_least_to_most": ratio(shares[:, 0], shares[:, -1]),
        "edge_direction_second_to_most": ratio(shares[:, -2], shares[:, -1]),
    }
