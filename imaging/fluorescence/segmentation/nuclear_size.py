"""How large a field's nuclei are in pixels: roughly, before they are found, and exactly, after."""

import math

import cv2
import numpy as np

from imaging.fluorescence.segmentation.filters import bright_regions, fill_holes, without_background
from imaging.fluorescence.segmentation.regions import components, measure_regions, touches_border
from imaging.planes import rescale
from imaging.statistics import weighted_median

_PYRAMID_SIDE = 1024
_SQUARE_ROOTS = np.sqrt(255 * np.arange(256)).astype(np.uint8)
_DIAMETER_OF_FINEST_BAND = 2.7
_SURVEY_SIDE = 256
_SURVEY_DIAMETER = 18
_DIAMETERS_PER_DEPTH = 2.3


def rough_diameter(plane: np.ndarray) -> float:
    """From the widths of the bright regions, which clumping does not change. 0 if there are none."""
    guess = _strongest_detail(plane)
    # Seen too coarsely, crowded nuclei melt into sheets.
    scale = min(1, max(_SURVEY_SIDE / max(plane.shape), _SURVEY_DIAMETER / guess))
    sigma = min(1, guess * scale / _SURVEY_DIAMETER)
    side = 2 * int(2.5 * sigma + 0.5) + 1  # At a sigma of 1, wider than `blur` would take.
    smooth = cv2.GaussianBlur(rescale(plane, scale).astype(np.float32), (side, side), sigma)
    mask = bright_regions(without_background(smooth, _SURVEY_SIDE / 2))
    if not mask.any():
        return 0
    filled = fill_holes(mask, min(mask.size / 20, (guess * scale) ** 2 / 2))
    depth = cv2.distanceTransform(filled.view(np.uint8), cv2.DIST_L2, 3)
    labels, depths = components(filled)[filled], depth[filled]
    radii = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(radii, labels, depths)
    return min(_DIAMETERS_PER_DEPTH * weighted_median(radii, np.bincount(labels)) / scale, max(plane.shape))


def typical_diameter(labels: np.ndarray) -> float:
    """The diameter of the circle with the median area, weighted by size so that debris counts for little."""
    regions = measure_regions(labels)
    whole = regions.areas[~touches_border(regions, labels.shape)]
    enough_whole = whole.sum() >= 0.25 * regions.areas.sum()
    diameters = 2 * np.sqrt((whole if enough_whole else regions.areas) / math.pi)
    return weighted_median(diameters, diameters)


def _strongest_detail(plane: np.ndarray) -> float:
    """The size at which a Laplacian pyramid's energy peaks: within twofold of the nuclei's, however crowded.

    Noise makes no peak, as its energy only falls with size, and colonies make one beyond the nuclei's.
    """
    scale = min(1, _PYRAMID_SIDE / max(plane.shape))
    level, energies = cv2.LUT(cv2.GaussianBlur(rescale(plane, scale), (3, 3), 0), _SQUARE_ROOTS), []
    while min(level.shape) >= 4:
        coarser = cv2.pyrDown(level)
        energies.append(cv2.norm(level, cv2.pyrUp(coarser, dstsize=level.shape[::-1])) ** 2 / level.size)
        level = coarser
    for band, (finer, energy, wider) in enumerate(zip(energies, energies[1:], energies[2:], strict=False), 1):
        if finer < energy >= max(wider, max(energies[band:]) / 2):
            peak = band + (finer - wider) / (finer - 2 * energy + wider) / 2
            return _DIAMETER_OF_FINEST_BAND * 2**peak / scale
    return max(plane.shape)
