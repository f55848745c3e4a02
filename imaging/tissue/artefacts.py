"""Finds what darkens a slide without being a stain: ink and pigment."""

import cv2
import numpy as np

from imaging.planes import blur
from imaging.tissue.filters import channel_range, grow
from imaging.tissue.stains import Absorbance

BLACK_DENSITY = 0.75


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
    owner = labels.ravel()[where].astype(np.intp)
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
    ink &= blur(colour, 1) < 0.08 * blur(light.density, 1)
    return grow(ink, 2)
