"""Short names for the OpenCV filters that the scorer uses. Lengths are in pixels; masks are boolean."""

from functools import cache

import cv2
import numpy as np


@cache
def disc(radius: int) -> np.ndarray:
    rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (np.hypot(rows, columns) <= radius + 0.3).astype(np.uint8)


def grow(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def shrink(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), disc(radius)).view(bool)


def convex_outline(mask: np.ndarray) -> np.ndarray:
    """The corners of the convex hull of a mask that is not empty."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(outlines))


def convex_hull(mask: np.ndarray) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), convex_outline(mask), 1).view(bool)


def channel_range(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's darkest and brightest channel."""
    red, green, blue = cv2.split(rgb)
    return cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 at `low`, 1 at `high`, and straight between."""
    return np.clip((values - low) / (high - low), 0, 1)
