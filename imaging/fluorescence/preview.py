"""Draws a field as a colour composite, with the outlines of its cells and nuclei."""

from collections.abc import Mapping

import cv2
import numpy as np

from imaging.fluorescence.field_image import FieldImage
from imaging.planes import rescale, resize_labels

# The Atlas's colours, with the references dimmed so that the protein stands out.
_TINTS = {
    "protein": (0.0, 1.0, 0.0),
    "nucleus": (0.05, 0.15, 1.0),
    "microtubules": (0.8, 0.0, 0.0),
    "er": (0.45, 0.35, 0.0),
}
# Without red against green, for colour-blind readers.
SAFE_TINTS = {
    "protein": (0.25, 1.0, 0.1),
    "nucleus": (0.05, 0.3, 1.0),
    "microtubules": (0.6, 0.05, 0.5),
    "er": (0.45, 0.45, 0.45),
}
_GAMMA = 0.75
_CELL_OUTLINE = (255, 255, 255)
_NUCLEUS_OUTLINE = (0, 220, 255)


def render_field(
    image: FieldImage,
    *,
    cell_labels: np.ndarray | None = None,
    nucleus_labels: np.ndarray | None = None,
    max_side: int,
    tints: Mapping[str, tuple[float, float, float]] = _TINTS,
) -> np.ndarray:
    """An RGB uint8 composite of at most `max_side` pixels a side, with outlines of the labels given."""
    scale = min(1, max_side / max(image.shape))
    # The ER's yellow could be mistaken for protein, so it is drawn only in place of microtubules.
    roles = [role for role in image.planes if role != "er" or "microtubules" not in image.planes]
    levels = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** _GAMMA
    layers = [np.outer(levels, tints[role])[rescale(image.planes[role], scale)] for role in roles]
    rgb = np.minimum(np.sum(layers, axis=0), 255).round().astype(np.uint8)
    for labels, colour in ((nucleus_labels, _NUCLEUS_OUTLINE), (cell_labels, _CELL_OUTLINE)):
        if labels is not None:
            rgb[_outlines(labels, rgb.shape)] = colour
    return rgb


def _outlines(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    small = resize_labels(labels.astype(np.uint16), shape)
    return small != cv2.erode(small, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
