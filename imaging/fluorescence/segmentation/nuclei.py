"""Finds nuclei in a DNA stain at any magnification, by rescaling it until they have a set diameter."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.fluorescence.field_image import WEAK_SNR, signal_to_noise
from imaging.fluorescence.segmentation.regions import (
    components,
    disk,
    fill_holes,
    keep_labels,
    label_means,
    measure_regions,
    otsu_mask,
    square,
    subtract_background,
    touches_border,
)
from imaging.fluorescence.segmentation.splitting import split_clumps
from imaging.planes import blur, rescale
from imaging.statistics import quantile, weighted_median

_GRID_DIAMETER = 32
_MAX_ENLARGED_SIDE = 1024
_MIN_DIAMETER = 6
# Lengths are in typical nuclear diameters, areas in typical areas, brightness in that of a typical nucleus.
_SMOOTHING = 0.04
_MAX_CLUMP_WIDTH = 3.0
_CHROMOCENTRE = 0.25
_THRESHOLD_WINDOW = 0.5
_THRESHOLD_SHARE = 0.38
_MIN_THRESHOLD = 0.12
_MAX_BRIGHTNESS = 6.0
_MIN_WIDTH = 0.15
_MIN_AREA = 0.2
_MIN_AREA_ON_BORDER = 0.05
_MIN_AREA_IF_FAINT = 0.4
_FAINT = 0.33
_MIN_BRIGHTNESS = 0.16
_DIM = 0.7
_MIN_SHARPNESS_IF_DIM = 0.55

# For the first estimate of the diameter, in pixels.
_PYRAMID_SIDE = 1024
_SQUARE_ROOTS = np.sqrt(255 * np.arange(256)).astype(np.uint8)
_DIAMETER_OF_FINEST_BAND = 2.7
_COARSE_SIDE = 256
_COARSE_DIAMETER = 18
_DIAMETERS_PER_DEPTH = 2.3


@dataclass(frozen=True)
class Nuclei:
    """Labels on the segmenter's working grid, and the typical nuclear diameter in that grid's pixels."""

    labels: np.ndarray
    diameter: float

    @classmethod
    def none(cls) -> Nuclei:
        return cls(np.zeros((1, 1), np.int32), 1.0)

    @property
    def count(self) -> int:
        return int(self.labels.max())

    def distances(self) -> np.ndarray:
        """Each pixel's distance from the nearest nucleus, in typical diameters."""
        outside = (self.labels == 0).view(np.uint8)
        return cv2.distanceTransform(outside, cv2.DIST_L2, 5) / np.float32(self.diameter)

    def diameter_in(self, shape: tuple[int, ...]) -> float:
        """The typical diameter in the pixels of an image of this shape."""
        return self.diameter * max(shape) / max(self.labels.shape)


def find_nuclei(plane: np.ndarray) -> Nuclei:
    """The nuclei of a stretched (height, width) uint8 plane.

    Their diameter is estimated from the image and refined up to twice, so a wrong pixel size has no effect.
    """
    diameter = _estimate_diameter(plane) if signal_to_noise(plane) > WEAK_SNR else 0
    nuclei = Nuclei.none()
    for _ in range(3):
        if diameter < _MIN_DIAMETER:
            break
        scale = grid_scale(plane.shape, diameter)
        labels = _label_nuclei(rescale(plane, scale), diameter * scale)
        if not labels.any():
            break
        nuclei = Nuclei(labels, typical_diameter(labels))
        assumed, diameter = diameter, nuclei.diameter / scale
        if abs(math.log(diameter / assumed)) < 0.2:
            break
    return nuclei


def grid_scale(shape: tuple[int, ...], diameter: float) -> float:
    """The factor that takes an image with nuclei of this diameter to the working grid."""
    return min(_GRID_DIAMETER / diameter, max(1, _MAX_ENLARGED_SIDE / max(shape)))


def typical_diameter(labels: np.ndarray) -> float:
    """The median equivalent diameter in pixels, weighted by size so that debris counts for little."""
    regions = measure_regions(labels)
    whole = regions.areas[~touches_border(regions, labels.shape)]
    enough_whole = whole.sum() >= 0.25 * regions.areas.sum()
    diameters = 2 * np.sqrt((whole if enough_whole else regions.areas) / math.pi)
    return weighted_median(diameters, diameters)


def _estimate_diameter(plane: np.ndarray) -> float:
    """The nuclear diameter from the bright regions' widths, which clumping does not change. 0 if none."""
    guess = _dominant_scale(plane)
    # At too coarse a scale, crowded nuclei merge.
    scale = min(1, max(_COARSE_SIDE / max(plane.shape), _COARSE_DIAMETER / guess))
    sigma = min(1, guess * scale / _COARSE_DIAMETER)
    side = 2 * int(2.5 * sigma + 0.5) + 1  # At a sigma of 1, wider than `blur` would take.
    smooth = cv2.GaussianBlur(rescale(plane, scale).astype(np.float32), (side, side), sigma)
    mask = otsu_mask(subtract_background(smooth, _COARSE_SIDE / 2))
    if not mask.any():
        return 0
    filled = fill_holes(mask, min(mask.size / 20, (guess * scale) ** 2 / 2))
    depth = cv2.distanceTransform(filled.view(np.uint8), cv2.DIST_L2, 3)
    labels, depths = components(filled)[filled], depth[filled]
    radii = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(radii, labels, depths)
    return min(_DIAMETERS_PER_DEPTH * weighted_median(radii, np.bincount(labels)) / scale, max(plane.shape))


def _dominant_scale(plane: np.ndarray) -> float:
    """The size at which a Laplacian pyramid's energy peaks: within twofold of the nuclear diameter.

    The first clear peak is taken. Noise has none, as its energy falls with size, and that of colonies comes
    later.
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


def _label_nuclei(plane: np.ndarray, diameter: float) -> np.ndarray:
    """Thresholds at a share of the local brightness, so that dim and bright nuclei are outlined alike."""
    area = math.pi / 4 * diameter**2
    fine = subtract_background(blur(plane, 0.7), _MAX_CLUMP_WIDTH * diameter)
    signal = blur(fine, max(0.5, _SMOOTHING * diameter))
    # The opening flattens chromocentres and specks, which would raise the threshold around them.
    plateau = cv2.morphologyEx(signal, cv2.MORPH_OPEN, square(_CHROMOCENTRE * diameter))
    bright = otsu_mask(plateau)
    if bright.all() or not bright.any():
        return np.zeros(plane.shape, np.int32)
    typical = quantile(plateau[bright], 0.5)
    nearby = cv2.dilate(np.minimum(plateau, _MAX_BRIGHTNESS * typical), square(_THRESHOLD_WINDOW * diameter))
    above_noise = 3 * quantile(signal[~bright], 0.4)
    floor = min(_THRESHOLD_SHARE * typical, max(_MIN_THRESHOLD * typical, above_noise))
    threshold = np.maximum(_THRESHOLD_SHARE * blur(nearby, 0.08 * diameter), floor)
    mask = fill_holes(signal > threshold, 0.5 * area)
    mask = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disk(_MIN_WIDTH * diameter)).view(bool)
    labels = split_clumps(mask, fine, diameter)
    if not labels.any():
        return labels
    return keep_labels(labels, np.append(False, _look_like_nuclei(labels, signal / typical, area)))


def _look_like_nuclei(labels: np.ndarray, brightness: np.ndarray, area: float) -> np.ndarray:
    """False for specks, haze and out-of-focus debris. Entry i is for label i + 1."""
    regions = measure_regions(labels)
    count, inside = regions.areas.size, labels > 0
    levels = label_means(labels[inside], brightness[inside], count)
    slope = cv2.magnitude(cv2.Sobel(brightness, -1, 1, 0), cv2.Sobel(brightness, -1, 0, 1))
    rim = inside & (cv2.erode(inside.view(np.uint8), disk(3)) == 0)
    sharpness = label_means(labels[rim], slope[rim], count) / np.maximum(levels, 1e-3)
    in_focus = sharpness >= _MIN_SHARPNESS_IF_DIM * weighted_median(sharpness, regions.areas * levels)
    min_area = np.where(touches_border(regions, labels.shape), _MIN_AREA_ON_BORDER, _MIN_AREA)
    min_area[levels < _FAINT] = _MIN_AREA_IF_FAINT
    return (regions.areas >= min_area * area) & (levels >= _MIN_BRIGHTNESS) & (in_focus | (levels > _DIM))
