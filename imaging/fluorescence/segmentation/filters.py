"""Morphology, thresholding and background subtraction for segmentation. Lengths are in pixels."""

import cv2
import numpy as np

from imaging.planes import rescale, resize

_BACKGROUND_WINDOW = 16
_TREND_SIDE = 32
_TREND_ROUNDS = 5
_WEIGHT_ABOVE_TREND = 0.01


def disk(diameter: float) -> np.ndarray:
    side = 2 * max(1, round(diameter / 2)) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def square(side: float) -> np.ndarray:
    return np.ones_like(disk(side))


def fill_holes(mask: np.ndarray, max_area: float) -> np.ndarray:
    """The mask as booleans, with enclosed holes of up to `max_area` pixels filled."""
    filled = mask.astype(np.uint8)
    contours, hierarchy = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] >= 0 and cv2.contourArea(contour) <= max_area:
            cv2.fillPoly(filled, [contour], 1)
    return filled.view(bool)


def otsu_mask(signal: np.ndarray) -> np.ndarray:
    """The pixels above Otsu's threshold of the square root, which is robust to a few very bright objects."""
    root = cv2.normalize(np.sqrt(signal), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(root, 0, 1, cv2.THRESH_OTSU)[1].view(bool)


def subtract_background(smooth: np.ndarray, width: float) -> np.ndarray:
    """Subtracts whatever is wider than `width`: uneven illumination, haze and any remaining offset."""
    coarse = rescale(smooth, min(1, _BACKGROUND_WINDOW / width))
    # An opening underestimates a sloping or domed background, so the broad trend is removed first.
    trend = resize(_trend(resize(coarse, (_TREND_SIDE, _TREND_SIDE))), coarse.shape)
    window = square(min(_BACKGROUND_WINDOW, width))
    background = trend + cv2.blur(cv2.morphologyEx(coarse - trend, cv2.MORPH_OPEN, window), (9, 9))
    return np.maximum(smooth - cv2.resize(np.maximum(background, 0), smooth.shape[::-1]), 0)


def _trend(coarse: np.ndarray) -> np.ndarray:
    """The quadratic surface through the darker pixels."""
    y, x = np.mgrid[-1 : 1 : _TREND_SIDE * 1j, -1 : 1 : _TREND_SIDE * 1j].reshape(2, -1)
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    values, weights = coarse.ravel(), np.ones(coarse.size)
    for _ in range(_TREND_ROUNDS):
        weighted = terms.T * weights
        surface = terms @ np.linalg.solve(weighted @ terms, weighted @ values)
        weights = np.where(values <= surface, 1, _WEIGHT_ABOVE_TREND)
    return surface.reshape(coarse.shape).astype(np.float32)
