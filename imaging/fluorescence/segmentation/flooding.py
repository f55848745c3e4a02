"""A seeded watershed that runs in linear time, because its relief has only 256 levels."""

import numba
import numpy as np

_LEVELS = 256


def watershed(relief: np.ndarray, seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Floods a uint8 relief from the seed labels, lowest pixel first, within the mask."""
    # A closed margin saves the kernel its bounds checks.
    labels = np.pad(seeds.astype(np.int32), 1)
    is_open = np.pad((mask > 0) & (seeds == 0), 1)
    _flood(
        np.pad(relief, 1).ravel(), labels.ravel(), is_open.ravel(), np.flatnonzero(labels), labels.shape[1]
    )
    return labels[1:-1, 1:-1]


@numba.njit(cache=True)
def _flood(
    relief: np.ndarray, labels: np.ndarray, is_open: np.ndarray, starts: np.ndarray, stride: int
) -> None:
    """Keeps a first-in, first-out queue per level, as lists linked through `after`."""
    first = np.full(_LEVELS, -1, np.int32)
    last = np.full(_LEVELS, -1, np.int32)
    after = np.full(labels.size, -1, np.int32)
    started, level = 0, 0
    while level < _LEVELS:
        if started < starts.size:
            pixel = starts[started]
            started += 1
        elif first[level] >= 0:
            pixel = first[level]
            first[level] = after[pixel]
        else:
            level += 1
            continue
        for neighbour in (pixel - stride, pixel - 1, pixel + 1, pixel + stride):
            if is_open[neighbour]:
                is_open[neighbour] = False
                labels[neighbour] = labels[pixel]
                due = max(level, int(relief[neighbour]))
                if first[due] < 0:
                    first[due] = neighbour
                else:
                    after[last[due]] = neighbour
                last[due] = neighbour
