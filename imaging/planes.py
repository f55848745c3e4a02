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


class Pyramid:
    """An image and its successive halvings, each made when first needed."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        self.side = max(self.height, self.width)
        self._levels = [image]

    def zoomed(self, zoom: float) -> np.ndarray:
        """The image at `zoom` times its size: averaged when shrunk, interpolated when enlarged."""
        size = scaled_shape((self.height, self.width), zoom)[::-1]
        image = self.halved(max(0, int(np.floor(-np.log2(zoom)))))
        if size == image.shape[1::-1]:
            return image
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)

    def within(self, max_side: int) -> np.ndarray:
        return self.zoomed(min(1.0, max_side / self.side))

    def halved(self, times: int) -> np.ndarray:
        while len(self._levels) <= times and min(self._levels[-1].shape[:2]) >= 2:
            last = self._levels[-1]
            height, width = last.shape[0] // 2, last.shape[1] // 2
            # An exact factor of two takes OpenCV's fast path, so an odd last row or column is dropped.
            even = last[: 2 * height, : 2 * width]
            self._levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return self._levels[min(times, len(self._levels) - 1)]
