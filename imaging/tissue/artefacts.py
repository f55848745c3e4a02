"""Finds what darkens a slide without being a stain: pigment, ink and folds."""

import cv2
import numpy as np

from imaging.planes import blur, resize_mask, scaled_shape
from imaging.tissue.filters import channel_range, grow
from imaging.tissue.stains import Absorbance, Stains

BLACK_DENSITY, COLOURLESS_DENSITY = 0.75, 1.1
BROWN_RIM = 0.05
"""Warmth per unit of density. Carbon has none, and less over haematoxylin."""
GRANULE_WIDTH = 3.0
"""Microns."""
GRANULE_CONTRAST, UNSTAINED = 0.25, 0.04
DAB_HUES = (0.42, 0.95)
"""The warmth per unit of density of an isolated granule of DAB."""

FOLD_PIXEL = 8.0
"""Microns a pixel at which folds are found. The lengths below are in these pixels."""
FOLD_LENGTH = 31
FOLD_FLANKS = (4, 9)
"""How far to each side a narrow band and a wide one are compared."""
FOLD_MARGIN = 2
FOLD_DIRECTIONS = 24
FOLD_FACTOR = 1.65
FOLD_HUE_TOLERANCE = 0.14
"""In haematoxylin's share of the stain."""


def find_black(rgb: np.ndarray, light: Absorbance) -> tuple[np.ndarray, np.ndarray]:
    """Masks of black pigment and of saturated DAB. The rim of DAB is brown, and that of carbon is grey."""
    black = light.density > BLACK_DENSITY
    if black.any():
        darkest, brightest = channel_range(rgb)
        black &= cv2.subtract(brightest, darkest) < 12
    saturated = _has_brown_rim(black, light)
    return black & ~saturated, saturated


def _has_brown_rim(mask: np.ndarray, light: Absorbance) -> np.ndarray:
    """The pieces of a mask that fade out through brown."""
    if not mask.any():
        return mask
    rim = grow(mask, 2)
    where = np.flatnonzero(rim)
    owner = cv2.connectedComponents(rim.view(np.uint8))[1].ravel()[where].astype(np.intp)
    density = light.density.ravel()[where]
    # Darker pixels weigh more, since the rest shows the tissue underneath. The darkest have no colour left.
    weight = density**2 * (density < COLOURLESS_DENSITY) * ~mask.ravel()[where]
    is_brown = np.bincount(owner, light.warmth.ravel()[where] * weight) > BROWN_RIM * np.bincount(
        owner, density * weight
    )
    brown = np.zeros_like(mask)
    brown.ravel()[where] = is_brown[owner]
    return brown & mask


def find_granules(light: Absorbance, dab: np.ndarray, pixel_size: float) -> np.ndarray:
    """Melanin and haemosiderin: small dark granules in unstained surroundings, greyer or yellower than DAB.

    Colour alone cannot tell them, because DAB's hue differs more between scanners than from theirs.
    """
    width = 2 * round(GRANULE_WIDTH / pixel_size / 2) + 1
    spots = (
        cv2.morphologyEx(light.density, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8))
        > GRANULE_CONTRAST
    )
    spots &= light.warmth > 0
    around = cv2.blur(dab * ~grow(spots, 1), (3 * width, 3 * width))
    where = np.flatnonzero(spots)
    owner = cv2.connectedComponents(spots.view(np.uint8))[1].ravel()[where].astype(np.intp)
    warmth, density, stain = (
        np.bincount(owner, plane.ravel()[where]) for plane in (light.warmth, light.density, around)
    )
    area, (greyest, yellowest) = np.bincount(owner), DAB_HUES
    is_pigment = (warmth < greyest * density) | (warmth > yellowest * density)
    spots.ravel()[where] = (is_pigment & (area <= 2 * width**2) & (stain < UNSTAINED * area))[owner]
    return grow(spots, 1)


def find_ink(colour: np.ndarray, light: Absorbance) -> np.ndarray:
    """Burned-in text, scale bars and soot on an overview: dark, yet of no colour at all.

    `colour` is the spread of optical density between a pixel's channels.
    """
    ink = (light.density > 0.5) & (colour < 0.05 * light.density)
    # Brown over blue is grey in single pixels; ink is grey throughout a stroke and its edges.
    ink &= blur(colour, 1) < 0.08 * blur(light.density, 1)
    return grow(ink, 2)


def find_folds(stains: Stains, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    """The mask of long straight bands where the section lies double. `pixel_size` is in microns.

    A fold multiplies both stains alike, unlike a band of stained epithelium. Averaging along the band evens
    out the glands and lumens that it crosses.
    """
    size = scaled_shape(tissue.shape, min(pixel_size / FOLD_PIXEL, 1))[::-1]
    planes = cv2.merge([stains.haematoxylin, stains.haematoxylin + stains.dab, tissue.astype(np.float32)])
    planes = cv2.resize(planes * tissue[..., None], size, interpolation=cv2.INTER_AREA)
    usual = float(np.percentile((stains.haematoxylin + stains.dab)[tissue], 60))
    side = round(np.hypot(size[0], size[1]))
    folds = np.zeros(size[::-1], np.uint8)
    for angle in np.arange(FOLD_DIRECTIONS) * 180 / FOLD_DIRECTIONS:
        rotation = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1)
        rotation[:, 2] += (side - np.array(size)) / 2
        bands = _horizontal_bands(
            cv2.warpAffine(planes, rotation, (side, side), flags=cv2.INTER_NEAREST), usual
        )
        if bands.any():
            folds |= cv2.warpAffine(bands, rotation, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    return resize_mask(grow(folds.view(bool), FOLD_MARGIN), tissue.shape) & tissue


def _horizontal_bands(planes: np.ndarray, usual: float) -> np.ndarray:
    """The folds that run along the rows of (haematoxylin, both stains, tissue)."""
    blue, total, cover = cv2.split(cv2.blur(planes, (FOLD_LENGTH, 1), borderType=cv2.BORDER_CONSTANT))
    share = np.maximum(cover, 0.1)
    hue, blue, total = blue / np.maximum(total, 0.01), blue / share, total / share
    # Glass or a lumen must not make the ordinary tissue beside it look doubled.
    flank_total = np.where(cover > 0.6, np.maximum(total, 0.85 * usual), np.float32(np.inf))
    middles = np.zeros(blue.shape, bool)
    for reach in FOLD_FLANKS:
        above, inside, below = slice(None, -2 * reach), slice(reach, -reach), slice(2 * reach, None)
        doubled = total[inside] > FOLD_FACTOR * np.maximum(flank_total[above], flank_total[below])
        if doubled.any():
            hue_change = np.maximum(np.abs(hue[inside] - hue[above]), np.abs(hue[inside] - hue[below]))
            doubled &= (cover[inside] > 0.8) & (hue_change < FOLD_HUE_TOLERANCE)
            middles[inside] |= doubled & (blue[inside] > FOLD_FACTOR * (blue[above] + blue[below]) / 2)
    # A round clump passes too, but only for about one FOLD_LENGTH.
    runs = cv2.erode(middles.view(np.uint8), np.ones((1, FOLD_LENGTH * 2 // 3 | 1), np.uint8))
    return cv2.dilate(runs, np.ones((1, FOLD_LENGTH + 4), np.uint8))
