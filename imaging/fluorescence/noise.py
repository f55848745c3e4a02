"""Tells a stain from noise."""

import cv2
import numpy as np

from imaging.planes import rescale
from imaging.statistics import quantile

NOISE_STRUCTURE = 3.0
WEAK_STRUCTURE = 7.0

_SMALLEST_SIDE = 8
_STRUCTURE_SIDES = (256, 1024)
_WIDEST_STRUCTURE = 41
_BRIGHTEST = 1 - 1e-4


def structure_to_noise(plane: np.ndarray) -> float:
    """The height of a stretched plane's brightest structures over its grain, once it is averaged down.

    Noise, with or without uneven light, stays under NOISE_STRUCTURE; a good stain is far above it.
    """
    far, near = (min(0.5, side / max(plane.shape)) for side in _STRUCTURE_SIDES)
    structure = _structure_to_noise(rescale(plane, far).astype(np.float32))
    if structure >= WEAK_STRUCTURE or near == far:
        return structure
    # The small cells of a wide field pass for grain from afar. Close up, only a clear stain counts.
    close_up = _structure_to_noise(rescale(plane, near).astype(np.float32))
    return close_up if close_up >= WEAK_STRUCTURE else structure


def _structure_to_noise(coarse: np.ndarray) -> float:
    if min(coarse.shape) < _SMALLEST_SIDE:
        return 0
    steps = np.abs(coarse[:, 1:] - coarse[:, :-1])
    # The median step is 0 in photon-starved images, and the mean step grows with true edges.
    grain = max(quantile(steps, 0.5), 0.5 * float(steps.mean()), 0.5)
    smooth = cv2.blur(cv2.medianBlur(coarse, 3), (3, 3))  # The median drops hot pixels.
    margin = _WIDEST_STRUCTURE // 2
    continued = np.pad(smooth, margin, "reflect", reflect_type="odd")  # Slopes run on past the edges.
    surroundings = cv2.blur(continued, (_WIDEST_STRUCTURE,) * 2)[margin:-margin, margin:-margin]
    return quantile(smooth - surroundings, _BRIGHTEST) / grain
