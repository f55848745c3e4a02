"""Thinning, and the skeleton features of Murphy, Velliste and Porreca (2003)."""

import cv2
import numpy as np

from imaging.fluorescence.features import kernels
from imaging.fluorescence.features.columns import Columns
from imaging.fluorescence.features.regions import GREYS, Regions
from imaging.statistics import ratio

# Neighbours counter-clockwise from the east, as (down, right).
_NEIGHBOURS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])


def _removable() -> np.ndarray:
    """Guo and Hall's (1989) conditions, for each of two turns and 256 neighbourhoods."""
    x = (GREYS >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners, next_sides = x[::2], x[1::2], np.roll(x[::2], -1, axis=0)
    connected = (~sides & (corners | next_sides)).sum(axis=0) == 1
    thickness = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    sheltered = np.array([(x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]])
    return connected & (thickness >= 2) & (thickness <= 3) & ~sheltered


_REMOVABLE = _removable()


def thin(mask: np.ndarray) -> np.ndarray:
    """The one-pixel-wide skeleton of a uint8 mask of 0 and 1."""
    padded = np.pad(mask, 1)
    outline = padded - cv2.erode(padded, np.ones((3, 3), np.uint8))
    start = np.flatnonzero(outline.view(bool))
    front, doomed = np.empty((2, padded.size), np.int64)
    front[: len(start)] = start
    padded += outline
    kernels.peel(padded.ravel(), _NEIGHBOURS @ (padded.shape[1], 1), _REMOVABLE, front, len(start), doomed)
    return (padded[1:-1, 1:-1] > 0).view(np.uint8)


def skeleton_features(regions: Regions, protein: np.ndarray, mask: np.ndarray, pixel_size: float) -> Columns:
    skeleton = thin(mask)
    with_neighbours = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    by_neighbours = regions.histograms(with_neighbours * skeleton, 10)[:, 1:]
    length = by_neighbours.sum(axis=1)
    counts = regions.joint_histograms(mask + skeleton, protein, (3, 256))[:, 1:]
    light = counts @ GREYS
    pieces = by_neighbours[:, 0] + by_neighbours[:, 1] / 2
    return {
        "skeleton_length": length * pixel_size,
        "skeleton_length_per_piece": length * pixel_size / np.maximum(pieces, 1),
        "skeleton_area_fraction": ratio(length, counts.sum(axis=(1, 2))),
        "skeleton_fluorescence_fraction": ratio(light[:, 1], light.sum(axis=1)),
        "skeleton_branch_fraction": ratio(by_neighbours[:, 3:].sum(axis=1), length),
        "skeleton_end_fraction": ratio(by_neighbours[:, 1], length),
    }
