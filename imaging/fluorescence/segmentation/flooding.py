"""Grows seed labels over an image, cheapest pixel first."""

import numba
import numpy as np

_BUCKETS = 512  # Above the cost of the dearest step.


def watershed(relief: np.ndarray, seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The seeded watershed of a uint8 relief, within the mask."""
    return _grow(relief, seeds, mask, add_steps=False)


def nearest_seed(cost: np.ndarray, seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Gives each pixel of the mask the seed with the cheapest path to it. A step costs its uint8 `cost`."""
    return _grow(cost, seeds, mask, add_steps=True)


def _grow(cost: np.ndarray, seeds: np.ndarray, mask: np.ndarray, *, add_steps: bool) -> np.ndarray:
    # A closed margin saves the kernel its bounds checks.
    labels = np.pad(seeds.astype(np.int32), 1)
    is_open = np.pad((mask > 0) & (seeds == 0), 1)
    stride = labels.shape[1]
    steps = np.array([-stride, -1, 1, stride, -stride - 1, -stride + 1, stride - 1, stride + 1])
    starts = np.flatnonzero(labels)
    _flood(
        np.pad(cost, 1).ravel(),
        labels.ravel(),
        is_open.ravel(),
        starts,
        steps[: 8 if add_steps else 4],
        add_steps,
    )
    return labels[1:-1, 1:-1]


@numba.njit(cache=True)
def _flood(
    cost: np.ndarray,
    labels: np.ndarray,
    is_open: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    add_steps: bool,
) -> None:
    """Dial's algorithm: a ring of first-in, first-out queues, one per total cost, linked through `after`."""
    first = np.full(_BUCKETS, -1, np.int32)
    last = np.full(_BUCKETS, -1, np.int32)
    after = np.full(labels.size, -1, np.int32)
    waiting, started, total = 0, 0, 0
    while waiting or started < starts.size:
        if started < starts.size:
            pixel = starts[started]
            started += 1
        else:
            while first[total % _BUCKETS] < 0:
                total += 1
            pixel = first[total % _BUCKETS]
            first[total % _BUCKETS] = after[pixel]
            waiting -= 1
        for index in range(steps.size):
            neighbour = pixel + steps[index]
            if not is_open[neighbour]:
                continue
            is_open[neighbour] = False
            labels[neighbour] = labels[pixel]
            step = np.int64(cost[neighbour])
            due = total + (step if index < 4 else step * 3 // 2) if add_steps else max(total, step)
            bucket = due % _BUCKETS
            if first[bucket] < 0:
                first[bucket] = neighbour
            else:
                after[last[bucket]] = neighbour
            last[bucket] = neighbour
            waiting += 1
