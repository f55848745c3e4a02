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
NUCLEUS_SIGMA = 2.0
"""Microns: the Gaussian that answers most to typical nuclei."""
CONTRADICTION = 3.0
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
    """From the width of the filter that finds most round blobs in the counterstain.

    Good to within a factor of about 1.5, which is how much nuclei differ between tissues.
    """
    window = (tissue.shape[1] // 4 + 1, tissue.shape[0] // 4 + 1)
    cover = cv2.blur(tissue.astype(np.float32), window, borderType=cv2.BORDER_CONSTANT)
    centre = np.array(cv2.minMaxLoc(cover)[3][::-1]) / tissue.shape
    widths, responses = [], []
    for halvings in range(5):
        image = pyramid.halved(halvings)
        if halvings and min(image.shape[:2]) < 24:
            break
        nuclei = _nuclear_stain(image, centre, white)
        covered = max(float(np.mean(nuclei > 0.02)), 0.05)
        for sigma in (1.2, 1.7) if halvings else (0.8, 1.2, 1.7):
            widths.append(sigma * 2**halvings)
            responses.append(_blobbiness(nuclei, sigma) / covered)
    # A soft maximum, so that the estimate moves smoothly between the widths tried.
    says = (np.array(responses) / max(responses)) ** 6
    return float(NUCLEUS_SIGMA / np.exp(np.average(np.log(widths), weights=says)))


def _nuclear_stain(image: np.ndarray, centre: np.ndarray, white: np.ndarray) -> np.ndarray:
    shape = np.array(image.shape[:2])
    top, left = np.clip(centre * shape - WINDOW / 2, 0, np.maximum(shape - WINDOW, 0)).astype(int)
    stains = unmix(absorbance(image[top : top + WINDOW, left : left + WINDOW], white), blueness=0.3)
    return stains.counterstain / (1 + stains.counterstain)


def _blobbiness(plane: np.ndarray, sigma: float) -> float:
    """Mean square of the lesser downward curvature, which is 0 along edges, fibres and membranes."""
    blurred = smooth(plane, sigma)
    across, down, mixed = (cv2.Sobel(blurred, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    curvature = np.maximum(-across - down - cv2.magnitude(across - down, 2 * mixed), 0)
    return float(np.mean(curvature**2)) * (sigma**2 + 0.3) ** 2 + 1e-15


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
