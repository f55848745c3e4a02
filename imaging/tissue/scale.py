"""Finds the pixel size: as given, or else from the core's diameter or the size of the nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import Pyramid, blur
from imaging.tissue.filters import convex_hull, convex_outline, grow
from imaging.tissue.stains import absorbance, unmix
from imaging.tissue.tissue_mask import Background

CORE_DIAMETER = 1000.0
"""Microns: the Atlas's punch, and the most usual."""
NUCLEUS_SIGMA = 2.0
"""Microns: the Gaussian that responds most to typical nuclei."""
MAX_DISAGREEMENT = 3.5
MIN_CORE_LIKENESS, CLEAR_CORE_LIKENESS = 0.45, 0.7
MIN_CORE_RATIO = 0.25
MAX_ESTIMATED_PIXEL = 2.5
"""Microns a pixel past which no nucleus shows, so that every coarser size looks the same."""
WINDOW = 384


@dataclass(frozen=True)
class Scale:
    pixel_size: float
    source: str
    contradicted: bool = False


def core_outline(tissue: np.ndarray, background: Background) -> tuple[float, float]:
    """The tissue's diameter as a share of the image's longer side, and its likeness to a core (0 to 1)."""
    frame = grow(np.pad(background.padding, 1, constant_values=True), 2)[1:-1, 1:-1] & ~background.padding
    hull = convex_hull(tissue)
    radius = cv2.minEnclosingCircle(convex_outline(tissue))[1] + 0.5
    is_framed = background.source == "glass" and 2 * radius > 0.3 * min(tissue.shape)
    roundness, cut_off = hull.sum() / (np.pi * radius**2), hull[frame].sum() / max(frame.sum(), 1)
    return 2 * radius / max(tissue.shape), float(is_framed * roundness * (1 - cut_off))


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
            responses.append(_blob_response(nuclei, sigma) / covered)
    # A soft maximum, so that the estimate moves smoothly between the widths tried.
    weights = (np.array(responses) / max(responses)) ** 6
    return float(NUCLEUS_SIGMA / np.exp(np.average(np.log(widths), weights=weights)))


def _nuclear_stain(image: np.ndarray, centre: np.ndarray, white: np.ndarray) -> np.ndarray:
    shape = np.array(image.shape[:2])
    top, left = np.clip(centre * shape - WINDOW / 2, 0, np.maximum(shape - WINDOW, 0)).astype(int)
    stains = unmix(absorbance(image[top : top + WINDOW, left : left + WINDOW], white), blueness=0.3)
    return stains.counterstain / (1 + stains.counterstain)


def _blob_response(plane: np.ndarray, sigma: float) -> float:
    """Mean square of the lesser downward curvature, which is 0 along edges, fibres and membranes."""
    blurred = blur(plane, sigma)
    across, down, mixed = (cv2.Sobel(blurred, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    curvature = np.maximum(-across - down - cv2.magnitude(across - down, 2 * mixed), 0)
    return float(np.mean(curvature**2)) * (sigma**2 + 0.3) ** 2 + 1e-15


def find_scale(
    pyramid: Pyramid,
    tissue: np.ndarray,
    background: Background,
    *,
    option: float | None,
    metadata: float | None,
) -> Scale:
    by_nuclei = pixel_size_by_nuclei(pyramid, tissue, background.white)
    if given := option or metadata:
        ratio = min(given, MAX_ESTIMATED_PIXEL) / by_nuclei
        return Scale(given, "given" if option else "metadata", max(ratio, 1 / ratio) > MAX_DISAGREEMENT)
    diameter, likeness = core_outline(tissue, background)
    by_core = CORE_DIAMETER / (diameter * pyramid.side)
    ratio = min(by_core, MAX_ESTIMATED_PIXEL) / by_nuclei
    # Reject the assumed diameter if the nuclei's size disagrees. Blur also enlarges nuclei, so nuclei that
    # are too large do not count against a clearly round core.
    is_core = (
        likeness > (MIN_CORE_LIKENESS if ratio < MAX_DISAGREEMENT else CLEAR_CORE_LIKENESS)
        and ratio > MIN_CORE_RATIO
    )
    return Scale(by_core, "core diameter") if is_core else Scale(by_nuclei, "nuclei")
