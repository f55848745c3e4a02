"""Segments a whole field: by the default method, by the paper's, or from the user's own label masks."""

import math
from typing import BinaryIO

import cv2
import numpy as np

from imaging.errors import ImageError, check_method
from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage
from imaging.fluorescence.segmentation.cells import find_cells, join_binucleate
from imaging.fluorescence.segmentation.nuclei import Nuclei, find_nuclei, grid_scale, typical_diameter
from imaging.fluorescence.segmentation.regions import (
    check_count,
    components,
    disk,
    enlarge_labels,
    fill_holes,
    keep_labels,
    watershed,
)
from imaging.io import read_labels
from imaging.planes import blur, rescale, resize_labels, scaled_shape
from imaging.statistics import quantile

_REGION_GRID_SIDE = 256
_REGION_SHARE = 0.08

# Newberg et al. give no sizes, so these are ours.
_GRID_MICRONS = 0.32
_EROSION_MICRONS = 2.0
_SPECK_MICRONS = 3.0
_NUCLEUS_MICRONS = (5.0, 35.0)
_EMPTY_PATCH_MICRONS = 1.5
_RELIEF_BLUR_MICRONS = 0.6


def segment_field(
    image: FieldImage, *, method: str = "default", nuclei: Nuclei | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels, each (height, width) uint16, from 1 up. A nucleus has its cell's label.

    The default method grows the nuclei through the cytoplasm stains; pass `nuclei` if they are already found.
    The method "paper" is the seeded watershed of Newberg et al. (2009). With no nucleus channel, everything
    that is stained is one region.
    """
    check_method(method)
    if "nucleus" not in image.planes:
        return enlarge_labels(_stained_region(image), image.shape), np.zeros(image.shape, np.uint16)
    if method == "paper":
        cells, seeds = _paper_watershed(image)
    else:
        nuclei = nuclei or find_nuclei(image.planes["nucleus"])
        cells, seeds = find_cells(image, nuclei) if nuclei.count else nuclei.labels, nuclei.labels
        if nuclei.count and image.planes.keys() & CYTOPLASM_STAINS:
            cells, seeds = join_binucleate(cells, seeds, nuclei.diameter)
    cell_labels, nucleus_labels = enlarge_labels(cells, image.shape), enlarge_labels(seeds, image.shape)
    cv2.copyTo(nucleus_labels, (nucleus_labels > 0).view(np.uint8), cell_labels)
    return cell_labels, nucleus_labels


def _stained_region(image: FieldImage) -> np.ndarray:
    scale = min(1, _REGION_GRID_SIDE / max(image.shape))
    stained = np.zeros(1, bool)
    for plane in image.planes.values():
        smooth = blur(rescale(plane, scale), 1.5)
        low, high = quantile(smooth, 0.02), quantile(smooth, 0.995)
        stained = stained | (smooth > low + _REGION_SHARE * (high - low))
    closed = cv2.morphologyEx(stained.view(np.uint8), cv2.MORPH_CLOSE, disk(12))
    return fill_holes(closed, closed.size / 8).view(np.uint8)


def _paper_watershed(image: FieldImage) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels, on a grid no finer than _GRID_MICRONS."""
    guide = next((role for role in ("er", "microtubules") if role in image.planes), None)
    microns = max(_GRID_MICRONS, image.pixel_size)
    scale = image.pixel_size / microns
    dna = image.planes["nucleus"]
    stained = rescale((dna > np.argmax(np.bincount(dna.ravel()))) * np.uint8(255), scale) > 127
    element = disk(_EROSION_MICRONS / microns)
    seeds = components(cv2.erode(fill_holes(stained, 30 / microns**2).view(np.uint8), element).view(bool))
    seeds = keep_labels(seeds, _diameters(seeds) * microns >= _SPECK_MICRONS)
    check_count(int(seeds.max()))
    diameters = _diameters(seeds) * microns
    # Seeds of the wrong size take part in the watershed, and their regions are then dropped.
    acceptable = np.append((diameters >= _NUCLEUS_MICRONS[0]) & (diameters <= _NUCLEUS_MICRONS[1]), False)
    nuclei = cv2.dilate(seeds.astype(np.uint16), element)
    if guide is None:
        return keep_labels(nuclei, acceptable), keep_labels(nuclei, acceptable)
    er = rescale(image.planes[guide], scale)
    empty = cv2.morphologyEx((er == 0).view(np.uint8), cv2.MORPH_OPEN, disk(_EMPTY_PATCH_MICRONS / microns))
    seeds[(empty > 0) & (nuclei == 0)] = acceptable.size - 1
    relief = 255 - cv2.GaussianBlur(er, (0, 0), _RELIEF_BLUR_MICRONS / microns)
    regions = watershed(relief, np.where(nuclei > 0, nuclei, seeds), np.ones(er.shape, bool))
    return keep_labels(regions, acceptable), keep_labels(nuclei, acceptable)


def _diameters(labels: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(np.bincount(labels.ravel()) / math.pi)


def read_mask(stream: BinaryIO, shape: tuple[int, ...], *, of: str) -> np.ndarray:
    """The mask as uint16, renumbered 1..n in order of value. A binary mask's blobs are its objects."""
    try:
        labels = read_labels(stream)
    except ImageError as error:
        raise ImageError(f"the {of} mask cannot be used: {error}") from error
    if labels.shape != shape:
        raise ImageError(
            f"the {of} mask is {labels.shape[1]} x {labels.shape[0]} px, "
            f"but the field is {shape[1]} x {shape[0]} px"
        )
    if labels.max() > 0xFFFF:
        labels = np.searchsorted(np.union1d(labels, np.zeros(1, labels.dtype)), labels)
    labels = keep_labels(labels, np.bincount(labels.ravel().astype(np.int64)) > 0)
    if labels.max() == 1:
        labels = components(labels > 0)
    check_count(int(labels.max()))
    return labels.astype(np.uint16)


def nuclei_of_mask(nucleus_labels: np.ndarray) -> Nuclei:
    """The given nuclei on the segmenter's grid, for growing cells and estimating the pixel size."""
    if not nucleus_labels.any():
        return Nuclei.none()
    diameter = typical_diameter(nucleus_labels)
    scale = min(1, grid_scale(nucleus_labels.shape, diameter))
    return Nuclei(resize_labels(nucleus_labels, scaled_shape(nucleus_labels.shape, scale)), diameter * scale)


def cells_around_nuclei(nucleus_labels: np.ndarray, image: FieldImage, nuclei: Nuclei | None) -> np.ndarray:
    """One cell for each given nucleus, at the mask's size. `nuclei` is the mask's `nuclei_of_mask`."""
    if nuclei is None or not nuclei.count:
        return nucleus_labels
    cells = enlarge_labels(find_cells(image, nuclei), nucleus_labels.shape)
    return np.where(nucleus_labels > 0, nucleus_labels, cells)


def match_nuclei(cell_labels: np.ndarray, nucleus_labels: np.ndarray) -> np.ndarray:
    """Gives each nucleus the label of the cell that holds most of it, and trims it to that cell."""
    inside = nucleus_labels > 0
    pairs, overlaps = np.unique(
        (nucleus_labels[inside].astype(np.uint32) << 16) | cell_labels[inside], return_counts=True
    )
    owner = np.zeros(int(nucleus_labels.max()) + 1, np.uint16)
    for pair in pairs[np.argsort(overlaps, kind="stable")]:  # The largest overlap is written last.
        owner[pair >> 16] = pair & 0xFFFF
    return cell_labels * (owner[nucleus_labels] == cell_labels)
