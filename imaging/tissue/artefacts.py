"""Finds what darkens a slide without being a stain: ink, pigment and folds."""

import cv2
import numpy as np

from imaging.tissue.filters import channel_range, components, grow, shrink, smooth
from imaging.tissue.stains import Absorbance, Stains

BLACK_DENSITY = 0.75
FOLD_SURROUNDINGS = 320.0
FOLD_LENGTH = 120.0
"""Microns."""


def find_black(rgb: np.ndarray, light: Absorbance) -> tuple[np.ndarray, np.ndarray]:
    """Splits black pixels into (pigment, saturated DAB). DAB fades out through brown, carbon through grey."""
    black = light.density > BLACK_DENSITY
    if black.any():
        darkest, brightest = channel_range(rgb)
        black &= cv2.subtract(brightest, darkest) < 12
    if not black.any():
        return black, black
    rim = grow(black, 2)
    _, labels = cv2.connectedComponents(rim.view(np.uint8))
    where = np.flatnonzero(rim)
    owner = labels.ravel()[where]
    # The darkest of the rim has most say, since the rest shows the tissue that the black lies on.
    say = light.density.ravel()[where] ** 2 * ~black.ravel()[where]
    warmth = np.bincount(owner, light.warmth.ravel()[where] * say)
    density = np.bincount(owner, light.density.ravel()[where] * say)
    pigment = np.zeros_like(black)
    pigment.ravel()[where] = (warmth < 0.16 * density)[owner]
    return pigment, black & ~pigment


def find_ink(colour: np.ndarray, light: Absorbance) -> np.ndarray:
    """Burned-in text, scale bars and soot on an overview: dark, yet of no colour at all.

    `colour` is the spread of optical density between a pixel's channels.
    """
    ink = (light.density > 0.5) & (colour < 0.05 * light.density)
    # Brown over blue is grey in single pixels; ink is grey throughout a stroke and its edges.
    ink &= smooth(colour, 1) < 0.08 * smooth(light.density, 1)
    return grow(ink, 2)


def find_folds(stains: Stains, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    """Long straight bands where the section lies double.

    A fold multiplies both stains alike, which sets it apart from a band of stained epithelium.
    """
    total, counterstain = stains.haematoxylin + stains.dab, stains.haematoxylin
    usual_total, usual_counterstain = (_usual(plane, tissue, pixel_size) for plane in (total, counterstain))
    doubled = tissue & (total > 1.55 * usual_total) & (counterstain > 1.45 * usual_counterstain)
    # Closing bridges the lumens that a fold runs over, and opening cuts off the glands that it touches.
    labels, areas = components(grow(shrink(grow(grow(shrink(doubled, 1), 1), 4), 6), 2))
    folds = np.zeros_like(tissue)
    contours, _ = cv2.findContours((labels > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        width, length = sorted(side + 1 for side in cv2.minAreaRect(contour)[1])
        label = labels[contour[0, 0, 1], contour[0, 0, 0]]
        if length * pixel_size < FOLD_LENGTH or length < 4.5 * width or areas[label] < 0.5 * width * length:
            continue
        band = labels == label
        hue_inside = counterstain[band].sum() / total[band].sum()
        hue_around = usual_counterstain[band].sum() / usual_total[band].sum()
        if abs(hue_inside - hue_around) < 0.2:
            folds |= band
    return grow(folds, 2)


def _usual(plane: np.ndarray, tissue: np.ndarray, pixel_size: float) -> np.ndarray:
    """The median of the surrounding tissue."""
    window = min(255, 2 * round(FOLD_SURROUNDINGS / pixel_size / 2) + 3)
    steps = cv2.convertScaleAbs(np.where(tissue, plane, np.median(plane[tissue])), alpha=200)
    return np.maximum(cv2.medianBlur(steps, window) / np.float32(200), 0.04)
