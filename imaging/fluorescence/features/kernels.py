"""The compiled loops. Each makes one pass over a label image, so the cost does not grow with the cells."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def count_values(labels: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[label - 1, value]`."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                counts[labels[y, x] - 1, values[y, x]] += 1


@njit(cache=True, nogil=True)
def count_pairs(labels: np.ndarray, first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[label - 1, first, second]`."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                counts[labels[y, x] - 1, first[y, x], second[y, x]] += 1


@njit(cache=True, nogil=True)
def count_neighbours(labels: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Add neighbours that share a label to `counts[label - 1, direction, value, neighbour's value]`."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            if not label:
                continue
            value = values[y, x]
            if x + 1 < width and labels[y, x + 1] == label:
                counts[label - 1, 0, value, values[y, x + 1]] += 1
            if y + 1 < height:
                for step in range(-1, 2):
                    if 0 <= x + step < width and labels[y + 1, x + step] == label:
                        counts[label - 1, 2 - step, value, values[y + 1, x + step]] += 1


@njit(cache=True, nogil=True)
def sum_products(labels: np.ndarray, first: np.ndarray, second: np.ndarray, sums: np.ndarray) -> None:
    """Add a, b, a², b² and ab to `sums[label - 1]`."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                row, a, b = labels[y, x] - 1, np.int64(first[y, x]), np.int64(second[y, x])
                sums[row, 0] += a
                sums[row, 1] += b
                sums[row, 2] += a * a
                sums[row, 3] += b * b
                sums[row, 4] += a * b


@njit(cache=True, nogil=True)
def look_up(labels: np.ndarray, values: np.ndarray, tables: np.ndarray, result: np.ndarray) -> None:
    """Map each pixel's value through its own label's table."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                result[y, x] = tables[labels[y, x] - 1, values[y, x]]


@njit(cache=True, nogil=True)
def peel(
    pixels: np.ndarray,
    steps: np.ndarray,
    removable: np.ndarray,
    front: np.ndarray,
    size: int,
    doomed: np.ndarray,
) -> None:
    """Thin a flat, zero-padded mask in place, looking only at the `size` pixels on its `front`.

    Pixels are 0 outside, 1 inside and 2 on the front. `steps` leads to the eight neighbours, and
    `removable[turn, neighbours as bits]` says which pixels go on even and odd turns.
    """
    turn = idle = 0
    while idle < 2:
        kept = removed = 0
        for position in range(size):
            pixel = front[position]
            code = 0
            for bit in range(8):
                code |= (pixels[pixel + steps[bit]] > 0) << bit
            if removable[turn, code]:
                doomed[removed] = pixel
                removed += 1
            else:
                front[kept] = pixel
                kept += 1
        for position in range(removed):
            pixels[doomed[position]] = 0
            for bit in range(8):
                neighbour = doomed[position] + steps[bit]
                if pixels[neighbour] == 1:
                    pixels[neighbour] = 2
                    front[kept] = neighbour
                    kept += 1
        size = kept
        turn = 1 - turn
        idle = 0 if removed else idle + 1
