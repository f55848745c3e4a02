"""The colour coherence vector: how much of each colour lies in large regions, and how much is scattered."""

import numpy as np
from numba import njit

from imaging.tissue.paper.arrays import colour_names, quantise

_LEVELS = 3
# In pixels, not as a share of the image, so that a patch and a whole core mean the same by "large".
_COHERENT_AREA = 300

COHERENCE_NAMES = tuple(
    f"coherence_{colour}_{kind}" for colour in colour_names(_LEVELS) for kind in ("incoherent", "coherent")
)


def coherence_vector(rgb: np.ndarray) -> np.ndarray:
    """For each of 27 colours, the image's share in small and in large 8-connected regions of that colour."""
    colours = quantise(rgb, _LEVELS)
    starts, parents, areas = np.empty((3, 2 * (colours.shape[1] + 1)), np.uint32)
    tally = np.zeros((_LEVELS**3, 2), np.int64)
    _tally_regions(colours, starts, parents, areas, np.empty(len(starts), np.uint8), tally)
    return tally.ravel() / colours.size


@njit(cache=True)
def _tally_regions(
    colours: np.ndarray,
    starts: np.ndarray,
    parents: np.ndarray,
    areas: np.ndarray,
    run_colours: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Union-find over runs of one colour, holding two rows of runs in alternate halves of the arrays.

    A region's root, which holds its area, always moves to its newest run. So any area still held by the
    row above belongs to a region that has ended, and no image of labels is needed.
    """
    height, width = colours.shape
    above_first = above_end = 0
    for y in range(height + 1):
        first = end = (y % 2) * (width + 1)
        if y < height:
            row = colours[y]
            previous = np.uint8(255)
            for x in range(width):
                starts[np.uint32(end)] = x
                end += row[x] != previous
                previous = row[x]
            starts[end] = width
            above = np.uint64(above_first)
            for run in range(np.uint64(first), np.uint64(end)):
                start, stop = starts[run], starts[run + np.uint64(1)]
                colour = run_colours[run] = row[start]
                parents[run] = run
                area = np.int64(stop) - start
                while above < above_end:
                    if run_colours[above] == colour:
                        root = above
                        while parents[root] != root:
                            parent = np.uint64(parents[root])
                            parents[root] = run
                            root = parent
                        if root != run:
                            parents[root] = run
                            area += areas[root]
                            areas[root] = 0
                    if starts[above + np.uint64(1)] > stop:
                        break
                    above += np.uint64(1)
                # Step back to the run over this one's last pixel: it touches the next run by a corner.
                if y > 0 and (above == above_end or starts[above] == stop):
                    above -= np.uint64(1)
                areas[run] = area
        for ended in range(np.uint64(above_first), np.uint64(above_end)):
            tally[run_colours[ended], np.uint8(areas[ended] >= _COHERENT_AREA)] += areas[ended]
        above_first, above_end = first, end
