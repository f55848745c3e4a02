"""Brings a channel of any bit depth, gain and camera offset to one 8-bit scale."""

import cv2
import numpy as np

_SAMPLE_SIDE = 512
_BACKGROUND_BLOCK = 4
_BACKGROUND_SHARE = 0.02
# Few enough to keep centrosomes unclipped, and enough to ignore hot pixels.
_CLIPPED_SHARE = 1e-4


def sample_of(pixels: np.ndarray) -> np.ndarray:
    """An even sample of an image's pixels, as float32, at most about 512 a side."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1]) ** 0.5 / _SAMPLE_SIDE))
    return pixels[::step, ::step].astype(np.float32)


def quantile(values: np.ndarray, share: float) -> float:
    """The value that `share` of the others lie below. Several times faster than np.quantile."""
    rank = min(values.size - 1, int(share * values.size))
    return float(np.partition(values, rank, axis=None)[rank])


def stretch(plane: np.ndarray) -> np.ndarray:
    """The plane as uint8, with its background at 0 and its brightest structures at 255."""
    if plane.dtype not in (np.uint8, np.uint16):
        plane = _finite(plane)
    sample = sample_of(plane)
    # Local means, so that the offset is the middle of the read noise and not its lower tail.
    black = quantile(cv2.blur(sample, (_BACKGROUND_BLOCK,) * 2)[::2, ::2], _BACKGROUND_SHARE)
    white = quantile(sample, 1 - _CLIPPED_SHARE)
    if white <= black:
        white = float(plane.max())
    if white - black <= 1e-6 * abs(white):
        return np.zeros(plane.shape, np.uint8)
    gain = 255 / (white - black)
    # The small shift keeps exact halves from rounding differently at each bit depth.
    return cv2.addWeighted(plane, gain, plane, 0, 0.003 - black * gain, dtype=cv2.CV_8U)


def _finite(plane: np.ndarray) -> np.ndarray:
    """Float32 without NaN or infinity: those pixels, usually padding, become background."""
    plane = plane.astype(np.float32)
    known = np.isfinite(plane)
    if not known.all():
        plane[~known] = quantile(plane[known], 10 * _BACKGROUND_SHARE) if known.any() else 0
    return plane
