"""Resizes and blurs planes. Shapes are (height, width, ...), and lengths are in pixels."""

import cv2
import numpy as np


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 Gaussian blur, cut off at 2.5 deviations for speed."""
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(plane.astype(np.float32, copy=False), (side, side), sigma)


def scaled_shape(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def rescale(plane: np.ndarray, scale: float) -> np.ndarray:
    """The plane with its sides multiplied by `scale`, averaging where it shrinks."""
    return resize(plane, scaled_shape(plane.shape, scale))


def resize(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The plane at a (height, width), averaged where it shrinks and interpolated where it grows."""
    height, width = shape
    # OpenCV halves an image some twenty times faster than it averages by any other factor.
    while (
        plane.shape[0] >= 2 * height
        and plane.shape[1] >= 2 * width
        and not (plane.shape[0] | plane.shape[1]) & 1
    ):
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    interpolation = cv2.INTER_AREA if height < plane.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(plane, (width, height), interpolation=interpolation)


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each pixel takes the nearest one's value."""
    return cv2.resize(labels, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def resize_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return resize_labels(mask.view(np.uint8), shape).view(bool)
