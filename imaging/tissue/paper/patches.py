"""Selects the patches with most DAB, by the low-pass filter of Xue et al. (2022)."""

import cv2
import numpy as np
from numba import njit

from imaging.planes import scaled_shape
from imaging.tissue.paper.unmixing import protein_channel

PATCH_COUNT = 81
PATCH_SIZE = 224
# Patch corners lie on a grid of this many pixels.
GRID = 8
# Up to here, a window's total fits 32 bits.
MAX_PATCH_SIZE = 2048

PATCH_COLOUR = (0, 158, 115)


type Patch = tuple[slice, slice]  # Rows and columns: `image[patch]` cuts the window out.


def select_patches(protein: np.ndarray, count: int = PATCH_COUNT, size: int = PATCH_SIZE) -> list[Patch]:
    """Up to `count` square windows of `size` pixels, in falling order of protein, chosen greedily.

    `protein` is a `protein_channel`. No two windows overlap by more than half. A small image gets the windows
    that fit, and a side shorter than `size` is taken whole.
    """
    if count < 1:
        raise ValueError(f"The patch count must be at least 1, not {count}.")
    if not 0 < size <= MAX_PATCH_SIZE or size % (2 * GRID):
        raise ValueError(
            f"The patch size must be a multiple of {2 * GRID} up to {MAX_PATCH_SIZE}, not {size}."
        )
    height, width = (min(size, side) for side in protein.shape)
    totals = _window_totals(protein, size)
    reach = size // (2 * GRID) - 1
    patches = []
    for _ in range(count):
        row, column = divmod(int(totals.argmax()), totals.shape[1])
        if totals[row, column] < 0:
            break
        top, left = row * GRID, column * GRID
        patches.append((slice(top, top + height), slice(left, left + width)))
        totals[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = -1
    return patches


def protein_fractions(protein: np.ndarray, patches: list[Patch]) -> np.ndarray:
    """The share of each patch's area that holds protein, from 0 to 1."""
    return np.array([cv2.countNonZero(protein[patch]) / protein[patch].size for patch in patches])


def patch_fractions(rgb: np.ndarray, count: int = 201) -> np.ndarray:
    """The protein fractions, 0 to 1, of the first `count` patches of a (height, width, 3) uint8 core."""
    protein = protein_channel(rgb)
    return protein_fractions(protein, select_patches(protein, count))


def draw_patches(rgb: np.ndarray, *, max_side: int) -> np.ndarray:
    """The core, shrunk to at most `max_side` px, with its patches outlined."""
    patches = select_patches(protein_channel(rgb))
    scale = min(1, max_side / max(rgb.shape[:2]))
    height, width = scaled_shape(rgb.shape, scale)
    picture = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
    for rows, columns in patches:
        first = round(columns.start * scale), round(rows.start * scale)
        last = round(columns.stop * scale) - 1, round(rows.stop * scale) - 1
        cv2.rectangle(picture, first, last, PATCH_COLOUR, thickness=1 + max(height, width) // 1000)
    return picture


def _window_totals(protein: np.ndarray, size: int) -> np.ndarray:
    """The box filter: the protein in the window at each grid corner."""
    blocks = np.zeros([-(-side // GRID) for side in protein.shape], np.int32)
    _sum_blocks(np.ascontiguousarray(protein), np.zeros(blocks.shape[1] * GRID, np.uint16), blocks)
    span = (size // GRID, size // GRID)
    totals = cv2.boxFilter(blocks, -1, span, anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT)
    rows, columns = (max(side - size, 0) // GRID + 1 for side in protein.shape)
    return totals[:rows, :columns].copy()


@njit(cache=True)
def _sum_blocks(protein: np.ndarray, column_sums: np.ndarray, blocks: np.ndarray) -> None:
    height, width = protein.shape
    for y in range(height):
        for x in range(width):
            column_sums[x] += protein[y, x]
        if y % GRID == GRID - 1 or y == height - 1:
            for block in range(blocks.shape[1]):
                total = 0
                for x in range(GRID):
                    total += column_sums[block * GRID + x]
                    column_sums[block * GRID + x] = 0
                blocks[y // GRID, block] = total
