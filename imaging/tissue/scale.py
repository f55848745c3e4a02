"""Settles the size of a pixel: as given, or else from the core's diameter or the size of the nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.tissue.filters import grow, smooth
from imaging.tissue.pyramid import Pyramid
from imaging.tissue.stains import absorbance, unmix
from imaging.tissue.tissue_mask import main_body
from imaging.tissue.white_point import Background

CORE_DIAMETER = 1000.0
"""Microns: the Atlas's punch, and the most usual."""
BALANCED_AT = 1.1
"""Microns a pixel at which nuclei excite the fine and the coarse blob filter equally."""
BALANCE_PER_OCTAVE = 0.22
CONTRADICTION = 2.5
FRAGMENT = 3.0
COARSEST_TOLD = 2.5
"""Microns a pixel past which no nucleus shows, so that every coarser size looks the same."""
WINDOW = 384


@dataclass(frozen=True)
class Scale:
    pixel_size: float
    source: str
    contradicted: bool = False


def core_diameter(tissue: np.ndarray, background: Background) -> float | None:
    """As a share of the image's longer side, if the tissue is a roundish piece with glass around it."""
    body = main_body(tissue)
    frame = grow(np.pad(background.padding, 1, constant_values=True), 2)[1:-1, 1:-1] & ~background.padding
    outlines, _ = cv2.findContours(body.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(outlines))
    filled = cv2.fillConvexPoly(np.zeros(body.shape, np.uint8), hull, 1)
    if background.source != "glass" or filled[frame].mean() > 0.35:
        return None
    radius = cv2.minEnclosingCircle(hull)[1]
    is_core = cv2.contourArea(hull) > 0.5 * np.pi * radius**2 and 2 * radius > 0.3 * min(tissue.shape)
    return 2 * radius / max(tissue.shape) if is_core else None


def pixel_size_by_nuclei(pyramid: Pyramid, tissue: np.ndarray, white: np.ndarray) -> float:
    """Good to within a factor of about 1.6, which is how much nuclei differ between tissues.

    The image is halved until the counterstain's blobs are better matched by a filter of 1 to 2 pixels
    than by one of 2 to 4.
    """
    cover = cv2.blur(
        tissue.astype(np.float32), (tissue.shape[1] // 4 + 1, tissue.shape[0] // 4 + 1), borderType=0
    )
    centre = np.array(cv2.minMaxLoc(cover)[3][::-1]) / tissue.shape
    # No brightfield scan is so fine that the nuclei of a large image need its full size.
    halvings = max(0, int(np.log2(pyramid.side / 2048)))
    coarse_before = None
    while True:
        image = pyramid.halved(halvings)
        balance = _blob_balance(image, centre, white)
        if balance > 0 or min(image.shape[:2]) < 96:
            break
        coarse_before, halvings = balance, halvings + 1
    slope = BALANCE_PER_OCTAVE if coarse_before is None or balance <= 0 else balance - coarse_before
    return float(BALANCED_AT * 2 ** (np.clip(balance / slope, -1, 1.5) - halvings))


def _blob_balance(image: np.ndarray, centre: np.ndarray, white: np.ndarray) -> float:
    shape = np.array(image.shape[:2])
    top, left = np.clip(centre * shape - WINDOW / 2, 0, np.maximum(shape - WINDOW, 0)).astype(int)
    stains = unmix(absorbance(image[top : top + WINDOW, left : left + WINDOW], white), blueness=0.3)
    counterstain = np.maximum(stains.haematoxylin - 0.35 * stains.dab, 0)
    counterstain = np.minimum(counterstain, np.percentile(counterstain[::2, ::2], 93))
    fine, middle, coarse = (smooth(counterstain, sigma) for sigma in (1, 2, 4))
    responses = [np.maximum(band, 0) for band in (fine - middle, middle - coarse)]
    small, large = (float((band * band * band).mean()) + 1e-12 for band in responses)
    return float(np.log(small / large) / 3)


def settle_scale(
    pyramid: Pyramid,
    tissue: np.ndarray,
    background: Background,
    *,
    option: float | None,
    metadata: float | None,
) -> Scale:
    given = option or metadata
    estimate = pixel_size_by_nuclei(pyramid, tissue, background.white)
    if not given:
        diameter = core_diameter(tissue, background)
        by_core = CORE_DIAMETER / (diameter * pyramid.side) if diameter else np.inf
        # A close view of a fragment is roundish too, but its nuclei are far too large for a whole core.
        is_core = diameter and min(by_core, COARSEST_TOLD) < FRAGMENT * estimate
        return Scale(by_core, "core diameter") if is_core else Scale(estimate, "nuclei")
    disagreement = abs(np.log(min(given, COARSEST_TOLD) / estimate))
    return Scale(given, "option" if option else "metadata", bool(disagreement > np.log(CONTRADICTION)))
