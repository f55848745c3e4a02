"""Runs the shipped networks. docs/tissue-models.md is their card."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from imaging.learning.model_file import run_graph
from imaging.tissue.stains import MIN_VALUE

MODELS = Path(__file__).parent / "models"
NUCLEUS_PIXEL = 0.75
"""Microns a pixel at which nuclei are found."""
NUCLEUS_STRIDE, TYPE_STRIDE = 2, 4
"""Input pixels to a pixel of each network's answer. The second network reads the first one's."""
CENTRE_THRESHOLD = 0.35
TEXTURE_REACH = 21
BLOCK = 16
"""The sides of a network's input are multiples of this."""
STRIP_ROWS = 448

type Window = tuple[slice, slice]


def encode(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    """From uint8 RGB to about the square root of optical density, as (3, height, width)."""
    density = np.log10(np.asarray(white)[:, None] / np.maximum(np.arange(256), MIN_VALUE))
    tables = (2 * np.sqrt(np.maximum(density, 0) + 0.01) - 0.2).astype(np.float32)
    pixels = np.empty((3, *rgb.shape[:2]), np.float32)
    for plane, table, encoded in zip(cv2.split(rgb), tables, pixels, strict=True):
        cv2.LUT(plane, table, encoded)
    return pixels


def run_network(name: str, planes: np.ndarray) -> np.ndarray:
    """The answer for (channels, height, width) planes, which are mirrored out to fit the network."""
    extra = [(0, 0), *((0, -side % BLOCK) for side in planes.shape[1:])]
    padded = np.pad(planes, extra, "symmetric") if np.any(extra) else planes
    return run_graph(_model(name), {"pixels": np.ascontiguousarray(padded[None])})[0]


def find_nuclei(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Planes of half the size: the logits of a nucleus's centre and of its body, and the encoded density."""
    pixels = encode(rgb, white)
    height, width = (side // NUCLEUS_STRIDE for side in rgb.shape[:2])
    density = sum(cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in pixels) / 3
    return np.stack([*run_network("nuclei", pixels)[:, :height, :width], density])


def find_centres(logits: np.ndarray, threshold: float = CENTRE_THRESHOLD) -> tuple[np.ndarray, np.ndarray]:
    """(x, y) of each local maximum, between pixels, and its probability."""
    logits = cv2.GaussianBlur(logits, (3, 3), 0.6)
    y, x = np.nonzero(
        (logits > np.log(threshold / (1 - threshold))) & (logits == cv2.dilate(logits, np.ones((3, 3))))
    )
    padded, middle = np.pad(logits, 1, "edge"), logits[y, x]
    sides = ((padded[y + 1, x], padded[y + 1, x + 2]), (padded[y, x + 1], padded[y + 2, x + 1]))
    shifts = [(after - before) / (2 * (2 * middle - before - after) + 1e-6) for before, after in sides]
    return np.maximum(np.column_stack([x + shifts[0], y + shifts[1]]), 0), 1 / (1 + np.exp(-middle))


def describe_tissue(nuclei: np.ndarray) -> np.ndarray:
    """What tissue types are told from, as four planes from 0 to 1: centres, bodies, texture and density.

    It has no colour and the texture has no contrast of its own, so that neither the stain nor its strength
    decides the type.
    """
    centres, bodies = 1 / (1 + np.exp(-np.maximum(nuclei[:2], -20)))
    density, window = nuclei[2], (TEXTURE_REACH, TEXTURE_REACH)
    outside = 1.02 - bodies
    share = cv2.blur(outside, window)
    detail = density - cv2.blur(density * outside, window) / share
    contrast = cv2.blur(np.abs(detail) * outside, window) / share
    texture = 0.5 + 0.5 * np.tanh(0.4 * detail / (contrast + 0.015))
    return np.stack([centres, bodies, texture, np.tanh(density)])


@cache
def _model(name: str) -> bytes:
    return (MODELS / f"{name}.onnx").read_bytes()


def strips(tissue: np.ndarray, shape: tuple[int, ...], *, margin: int) -> Iterator[tuple[Window, slice]]:
    """Overlapping windows that cover the tissue in a picture of this shape, each with its own rows.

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


def shrunk(span: slice, stride: int = NUCLEUS_STRIDE, *, by: int = 0) -> slice:
    """Where a span of a network's input lies in its answer, for an input that starts `by` pixels in."""
    return slice((span.start - by) // stride, (span.stop - by) // stride)
