"""Grows each nucleus into its cell, through the cytoplasm that the reference stains show."""

import math

import cv2
import numpy as np

from imaging.fluorescence.contrast import quantile
from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage, resize
from imaging.fluorescence.segmentation.filters import blur, disk, fill_holes, square, without_background
from imaging.fluorescence.segmentation.flooding import watershed
from imaging.fluorescence.segmentation.nuclei import Nuclei

# Lengths are in typical nuclear diameters, and brightness is in that of the cytoplasm around nuclei.
_GRAIN = 0.02
_RIM = 0.05
_CYTOPLASM_RING = 0.4
_WIDEST_CELL = 7.0
_FAINTEST_CYTOPLASM = 0.14
# Lifts the relief away from nuclei, so that one gap in a faint boundary does not let a cell flood the next.
_COMPACTNESS = 35
# With no cytoplasm stain, a cell is a ring around its nucleus, and further out where the protein is.
_BARE_RING = 0.5
_PROTEIN_REACH = 1.5
_PROTEIN_SHARE = 0.1


def find_cells(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    """Cell labels on the nuclei's grid. Each cell has its nucleus's label."""
    seeds, diameter = nuclei.labels, nuclei.diameter
    distance = cv2.distanceTransform((seeds == 0).view(np.uint8), cv2.DIST_L2, 5) / np.float32(diameter)
    stains = [resize(image.planes[role], seeds.shape) for role in CYTOPLASM_STAINS if role in image.planes]
    if stains:
        body = _cytoplasm(stains, distance, diameter)
        # The threshold leans a little on the brightness nearby, for dim cells and uneven light.
        nearby = blur(cv2.dilate(body, square(0.5 * diameter)), 0.12 * diameter).clip(0.3, 3)
        stained = (body > _FAINTEST_CYTOPLASM * np.sqrt(np.sqrt(nearby))) | (distance < _RIM)
        relief = 170 - 85 * np.sqrt(blur(body, 0.03 * diameter)) + _COMPACTNESS * distance
    else:
        stained = (distance < _BARE_RING) | (_protein_cover(image, nuclei) & (distance < _PROTEIN_REACH))
        relief = distance * (255 / _PROTEIN_REACH)
    closed = cv2.morphologyEx(stained.view(np.uint8), cv2.MORPH_CLOSE, disk(0.1 * diameter))
    mask = fill_holes(closed, math.pi / 4 * diameter**2)
    return watershed(np.clip(relief, 0, 255).astype(np.uint8), seeds, mask)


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
