"""The compiled loops. Each makes one pass over a label image, so the cost does not grow with the cells.

Images are flat. `runs` lists the stretches of a line that share a label, as (label - 1, start, stop).
"""

import numpy as np
from numba import njit

# Indices are unsigned, which spares Numba its check for negative ones.
index = np.uint64


@njit(cache=True, nogil=True)
def count_values(runs: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[row, value]`."""
    for run in range(len(runs)):
        row = counts[runs[run, 0]]
        for pixel in range(index(runs[run, 1]), index(runs[run, 2])):
            row[values[pixel]] += 1


@njit(cache=True, nogil=True)
def count_pairs(runs: np.ndarray, first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel to `counts[row, first, second]`."""
    for run in range(len(runs)):
        row = counts[runs[run, 0]]
        for pixel in range(index(runs[run, 1]), index(runs[run, 2])):
            row[first[pixel], second[pixel]] += 1


@njit(cache=True, nogil=True)
def count_neighbours(labels: np.ndarray, values: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> None:
    """Add neighbours that share a label to `counts[label - 1, direction, value, neighbour's value]`.

    Images are flat and padded with label 0; `steps` leads to the neighbour in each of four directions.
    """
    for pixel in range(index(labels.size)):
        label = labels[pixel]
        if label:
            for direction in range(4):
                neighbour = pixel + steps[direction]
                if labels[neighbour] == label:
                    counts[index(label - 1), direction, values[pixel], values[neighbour]] += 1


@njit(cache=True, nogil=True)
def sum_products(runs: np.ndarray, first: np.ndarray, second: np.ndarray, sums: np.ndarray) -> None:
    """Add a, b, a², b² and ab to `sums[row]`."""
    for run in range(len(runs)):
        sum_a = sum_b = sum_aa = sum_bb = sum_ab = np.int64(0)
        for pixel in range(index(runs[run, 1]), index(runs[run, 2])):
            a, b = np.int64(first[pixel]), np.int64(second[pixel])
            sum_a += a
            sum_b += b
            sum_aa += a * a
            sum_bb += b * b
            sum_ab += a * b
        for column, value in enumerate((sum_a, sum_b, sum_aa, sum_bb, sum_ab)):
            sums[runs[run, 0], column] += value


@njit(cache=True, nogil=True)
def sum_positions(runs: np.ndarray, light: np.ndarray, width: int, sums: np.ndarray) -> None:
    """Add the light, and the light times x and times y, to `sums[row]`."""
    for run in range(len(runs)):
        total = moment = np.int64(0)
        for pixel in range(index(runs[run, 1]), index(runs[run, 2])):
            total += np.int64(light[pixel])
            moment += np.int64(light[pixel]) * np.int64(pixel)
        y = runs[run, 1] // width
        for column, value in enumerate((total, moment - total * y * width, total * y)):
            sums[runs[run, 0], column] += value


@njit(cache=True, nogil=True)
def look_up(runs: np.ndarray, values: np.ndarray, tables: np.ndarray, result: np.ndarray) -> None:
    """Map the pixels of each run through its own row of `tables`."""
    for run in range(len(runs)):
        table = tables[runs[run, 0]]
        for pixel in range(index(runs[run, 1]), index(runs[run, 2])):
            result[pixel] = table[values[pixel]]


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
