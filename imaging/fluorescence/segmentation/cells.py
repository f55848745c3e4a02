"""Grows each nucleus into its cell through the cytoplasm stains, and joins binucleate cells."""

import math

import cv2
import numpy as np

from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage
from imaging.fluorescence.segmentation.nuclei import Nuclei
from imaging.fluorescence.segmentation.regions import (
    components,
    disk,
    fill_holes,
    keep_labels,
    measure_regions,
    square,
    subtract_background,
    watershed,
)
from imaging.planes import blur, resize
from imaging.statistics import quantile

# Lengths and areas are in those of a typical nucleus, and brightness in that of the cytoplasm around nuclei.
_SMOOTHING = 0.02
_RIM = 0.05
_CYTOPLASM_RING = 0.4
_MAX_CELL_WIDTH = 7.0
_CYTOPLASM_THRESHOLD = 0.12
# Raises the relief with distance from the seeds, so that a cell does not leak through a gap in its boundary.
_COMPACTNESS = 45
_FRINGE = 0.08
_BODY_LEVELS = (0.25, 0.45)
_MIN_BORDER_CONTACT = 0.4
# With no cytoplasm stain, a cell is a ring around its nucleus, and further out where the protein is.
_UNSTAINED_RING = 0.5
_PROTEIN_REACH = 1.5
_PROTEIN_SHARE = 0.1

# For joining the halves of a binucleate cell.
_MIN_NUCLEAR_CONTACT = 0.6
# Two nuclei of full size stay two cells, because they look the same as neighbours that touch.
_MAX_JOINED_AREA = 1.75
_MIN_SOLIDITY = 0.95
# Separate cells with this many times their nuclei's area would not have touching nuclei.
_LARGE_CELL_RATIO = 3.5


def find_cells(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    """Cell labels on the nuclei's grid, by a seeded watershed. Each cell has its nucleus's label."""
    distance, diameter = nuclei.distances(), nuclei.diameter
    stains = [resize(image.planes[role], distance.shape) for role in CYTOPLASM_STAINS if role in image.planes]
    if not stains:
        stained = (distance < _UNSTAINED_RING) | (_protein_mask(image, nuclei) & (distance < _PROTEIN_REACH))
        mask = _clean_mask(stained, distance, diameter)
        return watershed(distance * (255 / _PROTEIN_REACH), nuclei.labels, mask)
    body = _cytoplasm(stains, distance, diameter)
    # The threshold adapts slightly to the local brightness, for dim cells and uneven illumination.
    nearby = blur(cv2.dilate(body, square(0.5 * diameter)), 0.12 * diameter).clip(0.3, 3)
    mask = _clean_mask(body > _CYTOPLASM_THRESHOLD * np.sqrt(np.sqrt(nearby)), distance, diameter)
    smooth = blur(body, 0.03 * diameter)
    # Cells whose nuclei lie outside the field get a spare label, so that neighbours do not absorb them.
    spare = nuclei.count + 1
    seeds = np.where(_bodies_without_nuclei(smooth, distance, diameter), spare, nuclei.labels)
    relief = 170 - 85 * np.sqrt(smooth) + _COMPACTNESS * Nuclei(seeds, diameter).distances()
    cells = watershed(relief, seeds, mask)
    return cells * (cells != spare)


def _cytoplasm(stains: list[np.ndarray], distance: np.ndarray, diameter: float) -> np.ndarray:
    """The mean of the stains, each scaled to 1 around the nuclei."""
    ring = distance < _CYTOPLASM_RING
    if distance[ring].any():
        ring &= distance > 0
    body = np.zeros(distance.shape, np.float32)
    for stain in stains:
        signal = subtract_background(blur(stain, max(0.6, _SMOOTHING * diameter)), _MAX_CELL_WIDTH * diameter)
        body += signal / (len(stains) * max(1, quantile(signal[ring], 0.6)))
    return body


def _protein_mask(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    if "protein" not in image.planes:
        return np.zeros(nuclei.labels.shape, bool)
    smooth = blur(resize(image.planes["protein"], nuclei.labels.shape), 0.08 * nuclei.diameter)
    signal = subtract_background(smooth, _MAX_CELL_WIDTH * nuclei.diameter)
    return signal > _PROTEIN_SHARE * quantile(signal, 0.995)


def _clean_mask(stained: np.ndarray, distance: np.ndarray, diameter: float) -> np.ndarray:
    """Closes the gaps between fibres, fills vacuoles, and then trims the fringe that noise adds."""
    around_nuclei = distance < _RIM
    closed = cv2.morphologyEx((stained | around_nuclei).view(np.uint8), cv2.MORPH_CLOSE, disk(0.1 * diameter))
    filled = fill_holes(closed, math.pi / 4 * diameter**2)
    return (blur(filled, _FRINGE * diameter) > 0.5) | around_nuclei


def _bodies_without_nuclei(body: np.ndarray, distance: np.ndarray, diameter: float) -> np.ndarray:
    """Bright cytoplasm on the field's edge that is not connected to any nucleus."""
    found = np.zeros(body.shape, bool)
    near_nuclei = distance < _CYTOPLASM_RING
    for level in _BODY_LEVELS:
        parts = components(body > level)
        on_edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
        keep = np.bincount(on_edge, minlength=parts.max() + 1) >= _MIN_BORDER_CONTACT * diameter
        keep[0] = keep[parts[near_nuclei]] = False
        if keep.any():
            found |= keep[parts]
    return found


def join_binucleate(cells: np.ndarray, nuclei: np.ndarray, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """Merges cells whose small nuclei touch within one convex or large body, and renumbers both images.

    `cells` and `nuclei` are labels on one grid, and `diameter` is a typical nucleus's in its pixels.
    """
    labels = nuclei.astype(np.uint16)
    neighbour = cv2.dilate(labels, np.ones((3, 3), np.uint8))
    touching = (labels > 0) & (neighbour != labels)
    pairs, contacts = np.unique(np.array([labels[touching], neighbour[touching]]), axis=1, return_counts=True)
    areas = np.bincount(nuclei.ravel())
    boxes = measure_regions(cells).boxes
    joined = np.arange(areas.size)
    for pair in pairs.T[contacts >= _MIN_NUCLEAR_CONTACT * diameter]:
        (top, left), (bottom, right) = boxes[pair - 1, :2].min(axis=0), boxes[pair - 1, 2:].max(axis=0)
        both = np.isin(cells[top:bottom, left:right], pair)
        area = areas[pair].sum()
        is_one_body = both.sum() >= _LARGE_CELL_RATIO * area or _solidity(both) >= _MIN_SOLIDITY
        if is_one_body and area <= _MAX_JOINED_AREA * math.pi / 4 * diameter**2:
            joined[joined == joined[pair[1]]] = joined[pair[0]]
    renumbered = keep_labels(joined, joined == np.arange(areas.size))
    return renumbered[cells], renumbered[nuclei]


def _solidity(mask: np.ndarray) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sum(map(cv2.contourArea, contours)) / max(cv2.contourArea(cv2.convexHull(np.vstack(contours))), 1)
