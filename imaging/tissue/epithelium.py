"""Weights epithelium above stroma, because a pathologist grades the glands or the tumour."""

import cv2
import numpy as np

from imaging.planes import blur
from imaging.tissue.filters import disc, ramp
from imaging.tissue.stains import Stains

STROMA_WEIGHT = 0.08
FULL_STAIN = 0.55
"""More stain than this, of both kinds together, says nothing more about how solid a tissue is."""
CROWDED = (0.42, 0.62)
"""Counterstain at which nuclei leave little room for cytoplasm, and none: lymphoid or crushed tissue."""
SHEET_RADIUS = 8.0
"""Microns. Epithelium is a sheet at least a cell thick; lone cells in the stroma are not."""


def epithelium_weights(stains: Stains, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    """From STROMA_WEIGHT to 1 for each pixel of the low-power planes.

    Epithelial cells touch, so they hold stain throughout, where stroma is mostly pale fibre. Solidity is
    judged against the most solid part of the same core: once by both stains, and once by the counterstain
    alone, so that unstained epithelium still counts beside stained.
    """
    sheet = disc(max(1, round(SHEET_RADIUS / pixel_size)))

    def solidity(stain: np.ndarray) -> np.ndarray:
        sheets = cv2.morphologyEx(stain, cv2.MORPH_OPEN, sheet)
        return sheets / max(float(np.percentile(sheets[tissue], 95)), 1e-3)

    by_both = ramp(solidity(np.minimum(stains.haematoxylin + stains.dab, FULL_STAIN)), 0.4, 0.9)
    by_counterstain = ramp(solidity(stains.counterstain), 0.62, 1.0)
    crowded = ramp(blur(stains.counterstain - stains.dab, SHEET_RADIUS / pixel_size), *CROWDED)
    return STROMA_WEIGHT + (1 - STROMA_WEIGHT) * np.maximum(by_both, by_counterstain) * (1 - crowded)
