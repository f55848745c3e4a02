"""Grows each nucleus into its cell, through the cytoplasm that the reference stains show."""

import math

import cv2
import numpy as np

from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage
from imaging.fluorescence.segmentation.filters import disk, fill_holes, square, without_background
from imaging.fluorescence.segmentation.flooding import watershed
from imaging.fluorescence.segmentation.nuclei import Nuclei
from imaging.fluorescence.segmentation.regions import components
from imaging.planes import blur, resize
from imaging.statistics import quantile

# Lengths are in typical nuclear diameters, and brightness is in that of the cytoplasm around nuclei.
_GRAIN = 0.02
_RIM = 0.05
_CYTOPLASM_RING = 0.4
_WIDEST_CELL = 7.0
_FAINTEST_CYTOPLASM = 0.12
# Lifts the relief away from nuclei, so that one gap in a faint boundary does not let a cell flood the next.
_COMPACTNESS = 45
_FRINGE = 0.08
_BODY_LEVELS = (0.25, 0.45)
_SHORTEST_EDGE = 0.4
# With no cytoplasm stain, a cell is a ring around its nucleus, and further out where the protein is.
_BARE_RING = 0.5
_PROTEIN_REACH = 1.5
_PROTEIN_SHARE = 0.1


def find_cells(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    """Cell labels on the nuclei's grid. Each cell has its nucleus's label."""
    distance, diameter = nuclei.distances(), nuclei.diameter
    stains = [resize(image.planes[role], distance.shape) for role in CYTOPLASM_STAINS if role in image.planes]
    if not stains:
        stained = (distance < _BARE_RING) | (_protein_cover(image, nuclei) & (distance < _PROTEIN_REACH))
        return _flood(distance * (255 / _PROTEIN_REACH), nuclei.labels, _tidy(stained, distance, diameter))
    body = _cytoplasm(stains, distance, diameter)
    # The threshold leans a little on the brightness nearby, for dim cells and uneven light.
    nearby = blur(cv2.dilate(body, square(0.5 * diameter)), 0.12 * diameter).clip(0.3, 3)
    mask = _tidy(body > _FAINTEST_CYTOPLASM * np.sqrt(np.sqrt(nearby)), distance, diameter)
    smooth = blur(body, 0.03 * diameter)
    # Cells whose nuclei lie outside the field compete under one spare label, or neighbours would annex them.
    spare = nuclei.count + 1
    seeds = np.where(_bodies_without_nuclei(smooth, distance, diameter), spare, nuclei.labels)
    relief = 170 - 85 * np.sqrt(smooth) + _COMPACTNESS * Nuclei(seeds, diameter).distances()
    cells = _flood(relief, seeds, mask)
    return cells * (cells != spare)


def _flood(relief: np.ndarray, seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return watershed(np.clip(relief, 0, 255).astype(np.uint8), seeds, mask)


def _tidy(stained: np.ndarray, distance: np.ndarray, diameter: float) -> np.ndarray:
    """Closes the gaps between fibres, fills vacuoles, and then trims the fringe that noise adds."""
    around_nuclei = distance < _RIM
    closed = cv2.morphologyEx((stained | around_nuclei).view(np.uint8), cv2.MORPH_CLOSE, disk(0.1 * diameter))
    filled = fill_holes(closed, math.pi / 4 * diameter**2)
    return (blur(filled, _FRINGE * diameter) > 0.5) | around_nuclei


def _bodies_without_nuclei(body: np.ndarray, distance: np.ndarray, diameter: float) -> np.ndarray:
    """Bright cytoplasm on the field's edge that darker ground parts from every nucleus."""
    found = np.zeros(body.shape, bool)
    near_nuclei = distance < _CYTOPLASM_RING
    for level in _BODY_LEVELS:
        parts = components(body > level)
        on_edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
        keep = np.bincount(on_edge, minlength=parts.max() + 1) >= _SHORTEST_EDGE * diameter
        keep[0] = keep[parts[near_nuclei]] = False
        if keep.any():
            found |= keep[parts]
    return found


def _cytoplasm(stains: list[np.ndarray], distance: np.ndarray, diameter: float) -> np.ndarray:
    """The mean of the stains, each scaled to 1 around the nuclei."""
    ring = distance < _CYTOPLASM_RING
    if distance[ring].any():
        ring &= distance > 0
    body = np.zeros(distance.shape, np.float32)
    for stain in stains:
        signal = without_background(blur(stain, max(0.6, _GRAIN * diameter)), _WIDEST_CELL * diameter)
        body += signal / (len(stains) * max(1, quantile(signal[ring], 0.6)))
    return body


def _protein_cover(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    if "protein" not in image.planes:
        return np.zeros(nuclei.labels.shape, bool)
    smooth = blur(resize(image.planes["protein"], nuclei.labels.shape), 0.08 * nuclei.diameter)
    signal = without_background(smooth, _WIDEST_CELL * nuclei.diameter)
    return signal > _PROTEIN_SHARE * quantile(signal, 0.995)
