"""Runs the shipped networks. docs/tissue-models.md is their card, and `imaging.learning.tissue` rebuilds them."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from imaging.learning.model_file import run_graph
from imaging.tissue.stains import MIN_VALUE

NUCLEUS_PIXEL, TYPE_PIXEL = 0.75, 1.0
"""Microns a pixel at which each network works."""
NUCLEUS_STRIDE, TYPE_STRIDE = 2, 4
"""Input pixels to a pixel of each network's answer."""
BLOCK = 16
"""The sides of a network's input are multiples of this."""
STRIP_ROWS = 448

type Window = tuple[slice, slice]


def encode(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    """What the networks see of uint8 RGB: about the square root of optical density, as (3, height, width)."""
    density = np.log10(np.asarray(white)[:, None] / np.maximum(np.arange(256), MIN_VALUE))
    tables = (2 * np.sqrt(np.maximum(density, 0) + 0.01) - 0.2).astype(np.float32)
    pixels = np.empty((3, *rgb.shape[:2]), np.float32)
    for plane, table, encoded in zip(cv2.split(rgb), tables, pixels, strict=True):
        cv2.LUT(plane, table, encoded)
    return pixels


def run_network(name: str, rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    """The answer for one picture, which is mirrored out at the bottom and right to fit the network."""
    padded = cv2.copyMakeBorder(rgb, 0, -rgb.shape[0] % BLOCK, 0, -rgb.shape[1] % BLOCK, cv2.BORDER_REFLECT)
    return run_graph(_model(name), {"pixels": encode(padded, white)[None]})[0]


@cache
def _model(name: str) -> bytes:
    return (files("imaging.tissue") / "models" / f"{name}.onnx").read_bytes()


def strips(tissue: np.ndarray, shape: tuple[int, ...], *, margin: int) -> Iterator[tuple[Window, slice]]:
    """Overlapping windows of a picture of this shape that cover the tissue, each with the rows that are its own.

    `tissue` is a mask of any size. Glass is skipped, and memory does not grow with the picture's height.
    """
    down, across = np.divide(shape[:2], tissue.shape)

    def extent(used: np.ndarray, step: float) -> tuple[int, int]:
        first, last = np.flatnonzero(used)[[0, -1]]
        return int(first * step) // BLOCK * BLOCK, -(-int((last + 1) * step) // BLOCK) * BLOCK

    top, bottom = extent(tissue.any(axis=1), down)
    count = -(-(bottom - top) // STRIP_ROWS)
    height = -(-(bottom - top) // (count * BLOCK)) * BLOCK
    for start in range(top, bottom, height):
        end = min(start + height, bottom, shape[0])
        columns = tissue[int(start / down) : int(np.ceil(end / down))].any(axis=0)
        if columns.any():
            left, right = extent(columns, across)
            rows = slice(max(0, start - margin), end + margin)
            yield (rows, slice(max(0, left - BLOCK), right + BLOCK)), slice(start, end)
