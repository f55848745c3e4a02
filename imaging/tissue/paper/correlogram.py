"""The colour autocorrelogram: how likely a pixel's neighbour at a set distance is to share its colour."""

import numpy as np
from numba import njit

from imaging.statistics import ratio
from imaging.tissue.paper.arrays import colour_names, quantise

_LEVELS = 4
_COLOURS = _LEVELS**3
_NEAR, _FAR = _DISTANCES = (1, 3)
# Neighbouring pixels count into separate tables, so that a flat area does not queue on one counter.
_TABLES = 4

CORRELOGRAM_NAMES = tuple(
    f"correlogram_{colour}_distance_{distance}" for distance in _DISTANCES for colour in colour_names(_LEVELS)
)


def correlogram(rgb: np.ndarray) -> np.ndarray:
    """For two distances and 64 colours, over the neighbours along rows and columns. Absent colours get 0."""
    colours = quantise(rgb, _LEVELS)
    tables = np.zeros((_TABLES, _COLOURS, 4, 4), np.int64)
    width = colours.shape[1]
    outside = np.full(width + _FAR, _COLOURS, np.uint8)
    _count_matches(colours, outside, outside.copy(), np.empty(width, np.uint16), tables.ravel())
    counts = tables.sum(axis=0)
    pixels = counts.sum(axis=(1, 2))
    chances = []
    for distance, by_matches in zip(_DISTANCES, (counts.sum(axis=2), counts.sum(axis=1)), strict=True):
        edges = colours[:distance], colours[-distance:], colours[:, :distance], colours[:, -distance:]
        beyond_edge = np.bincount(np.concatenate(edges, axis=None), minlength=_COLOURS)
        chances.append(ratio(2 * by_matches @ np.arange(4), 4 * pixels - beyond_edge))
    return np.concatenate(chances)


@njit(cache=True)
def _count_matches(
    colours: np.ndarray, outside: np.ndarray, row: np.ndarray, keys: np.ndarray, tables: np.ndarray
) -> None:
    """Counts pixels by colour, and by how many near and far neighbours to the right and below match."""
    height, width = colours.shape
    for y in range(height):
        near = colours[y + _NEAR] if y + _NEAR < height else outside
        far = colours[y + _FAR] if y + _FAR < height else outside
        for x in range(width):
            row[x] = colours[y, x]
        for x in range(width):
            colour = row[x]
            near_matches = (row[x + _NEAR] == colour) + (near[x] == colour)
            far_matches = (row[x + _FAR] == colour) + (far[x] == colour)
            keys[x] = colour << 4 | near_matches << 2 | far_matches
        for x in range(width):
            tables[(x % _TABLES) * _COLOURS * 16 + keys[x]] += 1
