"""An image's distinct colours with their pixel counts.

A core has dozens of pixels for each distinct colour, so whatever ignores position is worked out once
per colour instead of once per pixel, with the same result.
"""

import numpy as np
from numba import njit

from imaging.tissue.paper.arrays import interleaved_rows

# Counters come in pages, each a 4 x 4 x 4 cube of colours, handed out on first use. Stains fill a thin
# sheet of the colour cube, so the pages in use fit the processor's cache where a full table would not.
_PAGE_SIZE = 4**3
_PAGES = 64**3


def distinct_colours(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(colours, counts): uint8 of shape (n, 3) and uint32 of shape (n,), in no particular order."""
    pixels = interleaved_rows(rgb)
    most_pages = min(_PAGES, pixels.size // 3)
    cubes = np.empty(most_pages, np.uint32)
    counters = np.empty((most_pages + 1) * _PAGE_SIZE, np.uint32)
    pages = _count(pixels, np.empty(rgb.shape[1], np.uint32), np.zeros(_PAGES, np.uint32), cubes, counters)
    counters = counters[_PAGE_SIZE : (pages + 1) * _PAGE_SIZE]
    colours = np.empty((np.count_nonzero(counters) + 1, 3), np.uint8)
    distinct = _gather(cubes, counters, colours)
    return colours[:distinct], counters[:distinct]


@njit(cache=True)
def _count(
    pixels: np.ndarray, keys: np.ndarray, page_starts: np.ndarray, cubes: np.ndarray, counters: np.ndarray
) -> int:
    pages = 0
    for y in range(len(pixels)):
        row = pixels[y]
        for x in range(len(keys)):
            red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            cube = (red >> 2) << 12 | (green >> 2) << 6 | blue >> 2
            keys[x] = cube << 6 | (red & 3) << 4 | (green & 3) << 2 | blue & 3
        for x in range(len(keys)):
            key = keys[x]
            start = page_starts[key >> 6]
            if start == 0:
                cubes[pages] = key >> 6
                pages += 1
                start = page_starts[key >> 6] = np.uint32(pages * _PAGE_SIZE)
                for slot in range(_PAGE_SIZE):
                    counters[start + slot] = 0
            counters[start + (key & 63)] += 1
    return pages


@njit(cache=True)
def _gather(cubes: np.ndarray, counters: np.ndarray, colours: np.ndarray) -> int:
    """Moves the counts above 0 to the front. `colours` needs a spare row, as writing beats branching."""
    distinct = 0
    for page in range(len(counters) // _PAGE_SIZE):
        cube = cubes[page]
        for slot in range(_PAGE_SIZE):
            count = counters[page * _PAGE_SIZE + slot]
            counters[distinct] = count
            colours[distinct, 0] = (cube >> 12) << 2 | slot >> 4
            colours[distinct, 1] = (cube >> 6 & 63) << 2 | slot >> 2 & 3
            colours[distinct, 2] = (cube & 63) << 2 | slot & 3
            distinct += count > 0
    return distinct
