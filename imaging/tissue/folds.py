"""Finds folds: long straight bands where the section lies double.

A fold multiplies both stains alike, which sets it apart from a band of stained epithelium. Averaging along
the band evens out the glands and lumens that it crosses.
"""

import cv2
import numpy as np

from imaging.planes import resize_mask, scaled_shape
from imaging.tissue.filters import grow
from imaging.tissue.stains import Stains

STEP = 8.0
"""Microns a pixel of the search. The lengths below are in these pixels."""
LENGTH = 31
FLANKS = (4, 9)
"""How far to each side a narrow band and a wide one are compared."""
SLACK = 2
DIRECTIONS = 24
DOUBLED = 1.65
SAME_HUE = 0.14
"""In haematoxylin's share of the stain."""


def find_folds(stains: Stains, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    size = scaled_shape(tissue.shape, min(pixel_size / STEP, 1))[::-1]
    planes = cv2.merge([stains.haematoxylin, stains.haematoxylin + stains.dab, tissue.astype(np.float32)])
    planes = cv2.resize(planes * tissue[..., None], size, interpolation=cv2.INTER_AREA)
    usual = float(np.percentile((stains.haematoxylin + stains.dab)[tissue], 60))
    side = round(np.hypot(size[0], size[1]))
    folds = np.zeros(size[::-1], np.uint8)
    for angle in np.arange(DIRECTIONS) * 180 / DIRECTIONS:
        turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1)
        turn[:, 2] += (side - np.array(size)) / 2
        bands = _level_bands(cv2.warpAffine(planes, turn, (side, side), flags=cv2.INTER_NEAREST), usual)
        if bands.any():
            folds |= cv2.warpAffine(bands, turn, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    return resize_mask(grow(folds.view(bool), SLACK), tissue.shape) & tissue


def _level_bands(planes: np.ndarray, usual: float) -> np.ndarray:
    """The folds that run along the rows of (haematoxylin, both stains, tissue)."""
    blue, total, cover = cv2.split(cv2.blur(planes, (LENGTH, 1), borderType=cv2.BORDER_CONSTANT))
    share = np.maximum(cover, 0.1)
    hue, blue, total = blue / np.maximum(total, 0.01), blue / share, total / share
    # Glass or a lumen must not make the ordinary tissue beside it look doubled.
    flank_total = np.where(cover > 0.6, np.maximum(total, 0.85 * usual), np.float32(np.inf))
    middles = np.zeros(blue.shape, bool)
    for reach in FLANKS:
        above, inside, below = slice(None, -2 * reach), slice(reach, -reach), slice(2 * reach, None)
        doubled = total[inside] > DOUBLED * np.maximum(flank_total[above], flank_total[below])
        if doubled.any():
            hue_change = np.maximum(np.abs(hue[inside] - hue[above]), np.abs(hue[inside] - hue[below]))
            doubled &= (cover[inside] > 0.8) & (hue_change < SAME_HUE)
            middles[inside] |= doubled & (blue[inside] > DOUBLED * (blue[above] + blue[below]) / 2)
    # A round clump passes too, but only for about one LENGTH.
    runs = cv2.erode(middles.view(np.uint8), np.ones((1, LENGTH * 2 // 3 | 1), np.uint8))
    return cv2.dilate(runs, np.ones((1, LENGTH + 4), np.uint8))
