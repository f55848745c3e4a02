"""Weighs regions as a pathologist does, who grades the glands or the tumour and passes over the stroma."""

import cv2
import numpy as np

from imaging.tissue.filters import disc, ramp, smooth
from imaging.tissue.stains import Stains

STROMA_WEIGHT = 0.08
FULL_STAIN = 0.55
"""More stain than this, of both kinds together, says nothing more about how solid a tissue is."""
SHEET_RADIUS = 8.0
"""Microns. Epithelium is a sheet at least a cell thick; lone cells in the stroma are not."""


def epithelium_weights(stains: Stains, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    """From STROMA_WEIGHT to 1 for each overview pixel.

    Epithelial cells touch, so they hold stain (of either colour) throughout, where stroma is mostly pale
    fibre. Solidity is judged against the most solid part of the same core.
    """
    stain = np.minimum(stains.haematoxylin + stains.dab, FULL_STAIN) * tissue
    sigma = max(4 / pixel_size, 0.5)
    solidity = smooth(stain, sigma) / np.maximum(smooth(tissue, sigma), 0.7)
    sheet = disc(max(1, round(SHEET_RADIUS / pixel_size)))
    solidity = cv2.morphologyEx(solidity, cv2.MORPH_OPEN, sheet)
    most_solid = max(float(np.percentile(solidity[tissue], 93)), 1e-3)
    return STROMA_WEIGHT + (1 - STROMA_WEIGHT) * ramp(solidity / most_solid, 0.4, 0.9)
