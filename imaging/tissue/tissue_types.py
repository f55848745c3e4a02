"""Maps epithelium, stroma, immune cells and other tissue."""

import numpy as np

from imaging.planes import resize_mask
from imaging.tissue.networks import TYPE_PIXEL, TYPE_STRIDE, run_network, strips
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.section import Section

MARGIN = 32
TYPES = len(TISSUE_TYPES)
FEATURES = 32


def type_planes(section: Section, *, features: bool = False) -> np.ndarray:
    """Planes of about 4 microns a pixel that cover the image: each type's logit and, if asked, the features."""
    rgb = section.view(TYPE_PIXEL)
    height, width = rgb.shape[0] // TYPE_STRIDE, rgb.shape[1] // TYPE_STRIDE
    planes = np.zeros((TYPES + FEATURES * features, height, width), np.float32)
    for window, own in strips(section.whole_tissue, rgb.shape, margin=MARGIN):
        top, left = (side.start // TYPE_STRIDE for side in window)
        start, end = own.start // TYPE_STRIDE, own.stop // TYPE_STRIDE
        answer = run_network("tissue-types", rgb[window], section.white)
        answer = answer[: len(planes), start - top : end - top, : width - left]
        planes[:, start:end, left : left + answer.shape[2]] = answer
    return planes


def map_types(section: Section, correction: tuple[tuple[float, ...], ...] = ()) -> np.ndarray:
    """A uint8 plane that covers the image: 0 for what is not scored, and else 1 + the index in TISSUE_TYPES."""
    return types_of(type_planes(section, features=bool(correction)), section, correction)


def types_of(planes: np.ndarray, section: Section, correction: tuple[tuple[float, ...], ...]) -> np.ndarray:
    logits = planes[:TYPES]
    if correction:
        weights = np.array(correction, np.float32)
        logits = logits + np.tensordot(weights[:, :-1], planes[TYPES:], 1) + weights[:, -1, None, None]
    types = (logits.argmax(axis=0) + 1).astype(np.uint8)
    return types * resize_mask(section.tissue, types.shape)
