"""Puts a field and its labels on the measuring grid."""

import numpy as np

from imaging.fluorescence.features.regions import Regions
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import GRID
from imaging.fluorescence.field_image import FieldImage


def lay_on_grid(
    image: FieldImage, cell_labels: np.ndarray, nucleus_labels: np.ndarray
) -> tuple[np.ndarray, Scene, np.ndarray]:
    """Resamples a field and its labels to GRID microns a pixel.

    Returns the rows (label - 1) of the cells that still cover a pixel, their scene, and the uint8 protein
    plane.
    """
    image = image.resampled(GRID)
    rows, cells = renumbered(on_grid(cell_labels, image.shape))
    scene = Scene.build(image.planes, cells, on_grid(nucleus_labels, image.shape) > 0)
    return rows, scene, image.planes["protein"]


def on_grid(labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resizes labels to `shape`: each pixel takes the label under its centre."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(labels.shape, shape, strict=True)
    )
    return labels.take(rows, axis=0).take(columns, axis=1)


def renumbered(labels: np.ndarray) -> tuple[np.ndarray, Regions]:
    """The rows (label - 1) of the labels that occur, and their regions numbered without gaps."""
    present = np.zeros(int(labels.max()) + 1, bool)
    present[labels] = True
    present[0] = False
    return np.flatnonzero(present) - 1, Regions(present.cumsum(dtype=np.int32)[labels], int(present.sum()))
