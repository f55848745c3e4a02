"""An image pyramid, which gives any size while reading the full-size pixels only once."""

import cv2
import numpy as np

from imaging.planes import scaled_shape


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
