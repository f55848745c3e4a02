"""Segments a whole field by one of the methods."""

import cv2
import numpy as np

from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage
from imaging.fluorescence.segmentation.binucleate import join_binucleate
from imaging.fluorescence.segmentation.cells import find_cells
from imaging.fluorescence.segmentation.filters import disk, fill_holes
from imaging.fluorescence.segmentation.nuclei import Nuclei, find_nuclei
from imaging.fluorescence.segmentation.paper import paper_watershed
from imaging.fluorescence.segmentation.regions import enlarge_labels
from imaging.options import check_method
from imaging.planes import blur, rescale
from imaging.statistics import quantile

_REGION_GRID_SIDE = 256
_REGION_SHARE = 0.08


def segment_field(
    image: FieldImage, *, method: str = "default", nuclei: Nuclei | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels as uint16 at the image's size, from 1 up. A nucleus has its cell's label.

    `nuclei` are those already found. With no nucleus channel, all that is stained is one region.
    """
    check_method(method)
    if "nucleus" not in image.planes:
        return enlarge_labels(_stained_region(image), image.shape), np.zeros(image.shape, np.uint16)
    if method == "paper":
        cells, seeds = paper_watershed(image)
    else:
        nuclei = nuclei or find_nuclei(image.planes["nucleus"])
        cells, seeds = _grow_cells(image, nuclei)
    cell_labels, nucleus_labels = enlarge_labels(cells, image.shape), enlarge_labels(seeds, image.shape)
    cv2.copyTo(nucleus_labels, (nucleus_labels > 0).view(np.uint8), cell_labels)
    return cell_labels, nucleus_labels


def _grow_cells(image: FieldImage, nuclei: Nuclei) -> tuple[np.ndarray, np.ndarray]:
    if not nuclei.count:
        return nuclei.labels, nuclei.labels
    cells = find_cells(image, nuclei)
    if image.planes.keys().isdisjoint(CYTOPLASM_STAINS):
        return cells, nuclei.labels
    return join_binucleate(cells, nuclei.labels, nuclei.diameter)


def _stained_region(image: FieldImage) -> np.ndarray:
    scale = min(1, _REGION_GRID_SIDE / max(image.shape))
    stained = np.zeros(1, bool)
    for plane in image.planes.values():
        smooth = blur(rescale(plane, scale), 1.5)
        low, high = quantile(smooth, 0.02), quantile(smooth, 0.995)
        stained = stained | (smooth > low + _REGION_SHARE * (high - low))
    closed = cv2.morphologyEx(stained.view(np.uint8), cv2.MORPH_CLOSE, disk(12))
    return fill_holes(closed, closed.size / 8).view(np.uint8)
