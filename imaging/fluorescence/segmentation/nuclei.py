"""Finds nuclei in a DNA stain, at any magnification, by working on a grid where they have a set size."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.fluorescence.noise import WEAK_STRUCTURE, structure_to_noise
from imaging.fluorescence.segmentation.filters import (
    bright_regions,
    disk,
    fill_holes,
    square,
    without_background,
)
from imaging.fluorescence.segmentation.nuclear_size import rough_diameter, typical_diameter
from imaging.fluorescence.segmentation.regions import (
    keep_labels,
    label_means,
    measure_regions,
    touches_border,
)
from imaging.fluorescence.segmentation.splitting import split_clumps
from imaging.planes import blur, rescale
from imaging.statistics import quantile, weighted_median

_GRID_DIAMETER = 32
_LARGEST_ENLARGED_SIDE = 1024
_SMALLEST_DIAMETER = 6
# Lengths are in typical nuclear diameters, areas in typical areas, brightness in that of a typical nucleus.
_SMOOTHING = 0.04
_WIDEST_CLUMP = 3.0
_CHROMOCENTRE = 0.25
_EDGE_REACH = 0.5
_EDGE_SHARE = 0.38
_FAINTEST_EDGE = 0.12
_BRIGHTEST = 6.0
_THINNEST = 0.15
_SMALLEST = 0.2
_SMALLEST_ON_BORDER = 0.05
_SMALLEST_IF_FAINT = 0.4
_FAINT = 0.33
_FAINTEST = 0.16
_DIM = 0.7
_SOFTEST_EDGE_IF_DIM = 0.55


@dataclass(frozen=True)
class Nuclei:
    """Labels on a grid of their own, and the typical nucleus's diameter in that grid's pixels."""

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
    """The nuclei of a stretched DNA plane. The image gives their size, so no pixel size can mislead."""
    diameter = rough_diameter(plane) if structure_to_noise(plane) > WEAK_STRUCTURE else 0
    nuclei = Nuclei.none()
    for _ in range(3):
        if diameter < _SMALLEST_DIAMETER:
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
    return min(_GRID_DIAMETER / diameter, max(1, _LARGEST_ENLARGED_SIDE / max(shape)))


def _label_nuclei(plane: np.ndarray, diameter: float) -> np.ndarray:
    """Puts each edge at a share of the brightness nearby, so that dim and bright nuclei fare alike."""
    area = math.pi / 4 * diameter**2
    fine = without_background(blur(plane, 0.7), _WIDEST_CLUMP * diameter)
    signal = blur(fine, max(0.5, _SMOOTHING * diameter))
    # The opening levels chromocentres and specks, which would raise the threshold around them.
    plateau = cv2.morphologyEx(signal, cv2.MORPH_OPEN, square(_CHROMOCENTRE * diameter))
    bright = bright_regions(plateau)
    if bright.all() or not bright.any():
        return np.zeros(plane.shape, np.int32)
    typical = quantile(plateau[bright], 0.5)
    nearby = cv2.dilate(np.minimum(plateau, _BRIGHTEST * typical), square(_EDGE_REACH * diameter))
    above_noise = 3 * quantile(signal[~bright], 0.4)
    floor = min(_EDGE_SHARE * typical, max(_FAINTEST_EDGE * typical, above_noise))
    mask = fill_holes(signal > np.maximum(_EDGE_SHARE * blur(nearby, 0.08 * diameter), floor), 0.5 * area)
    mask = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disk(_THINNEST * diameter)).view(bool)
    labels = split_clumps(mask, fine, diameter)
    if not labels.any():
        return labels
    return keep_labels(labels, np.append(False, _look_like_nuclei(labels, signal / typical, area)))


def _look_like_nuclei(labels: np.ndarray, brightness: np.ndarray, area: float) -> np.ndarray:
    """Tells nuclei from specks, haze and out-of-focus debris. Entry i is for label i + 1."""
    regions = measure_regions(labels)
    count, inside = regions.areas.size, labels > 0
    levels = label_means(labels[inside], brightness[inside], count)
    slope = cv2.magnitude(cv2.Sobel(brightness, -1, 1, 0), cv2.Sobel(brightness, -1, 0, 1))
    rim = inside & (cv2.erode(inside.view(np.uint8), disk(3)) == 0)
    sharpness = label_means(labels[rim], slope[rim], count) / np.maximum(levels, 1e-3)
    in_focus = sharpness >= _SOFTEST_EDGE_IF_DIM * weighted_median(sharpness, regions.areas * levels)
    smallest = np.where(touches_border(regions, labels.shape), _SMALLEST_ON_BORDER, _SMALLEST)
    smallest[levels < _FAINT] = _SMALLEST_IF_FAINT
    return (regions.areas >= smallest * area) & (levels >= _FAINTEST) & (in_focus | (levels > _DIM))
