"""Brings a channel of any bit depth, gain and camera offset to one 8-bit scale."""

import cv2
import numpy as np

from imaging.statistics import quantile

_BACKGROUND_BLOCK = 4
_BACKGROUND_SHARE = 0.02
# Few enough to keep centrosomes unclipped, and enough to ignore hot pixels.
_CLIPPED_SHARE = 1e-4
_HOT = 8  # Times as bright as anything that is wider than a pixel.
_FEWEST_COUNTS = 4


def sample_of(pixels: np.ndarray, side: int = 512) -> np.ndarray:
    """An even sample of an image's pixels, as float32, of about `side` squared at most."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1]) ** 0.5 / side))
    return pixels[::step, ::step].astype(np.float32)


def stretch(plane: np.ndarray) -> np.ndarray:
    """The plane as uint8, with its background at 0 and its brightest structures at 255."""
    is_counted = plane.dtype.kind in "iu"
    if plane.dtype not in (np.uint8, np.uint16):
        plane = _finite(plane)
    sample = _without_padding(sample_of(plane))
    # Local means, so that the offset is the middle of the read noise and not its lower tail.
    black = quantile(cv2.blur(sample, (_BACKGROUND_BLOCK,) * 2)[::2, ::2], _BACKGROUND_SHARE)
    white = quantile(sample, 1 - _CLIPPED_SHARE)
    if white - black > _HOT * (quantile(sample, 0.99) - black):
        plane, white = _without_hot_pixels(plane, black, white)
    # A range of a few counts is the detector's flicker, which stretching would turn into a pattern.
    least_range = _FEWEST_COUNTS if is_counted else 1e-6 * abs(white)
    if white - black <= least_range:
        white = float(plane.max())
    if white - black <= least_range:
        return np.zeros(plane.shape, np.uint8)
    gain = 255 / (white - black)
    # The small shift keeps exact halves from rounding differently at each bit depth.
    return cv2.addWeighted(plane, gain, plane, 0, 0.003 - black * gain, dtype=cv2.CV_8U)


def _without_padding(sample: np.ndarray) -> np.ndarray:
    """Drops the rows and columns of zeros that aligning or stitching adds to an image with an offset."""
    if not sample.size / 2 < cv2.countNonZero(sample) < sample.size:
        return sample
    inner = sample[sample.any(axis=1)][:, sample.any(axis=0)]
    return inner if inner.all() else sample


def _without_hot_pixels(plane: np.ndarray, black: float, white: float) -> tuple[np.ndarray, float]:
    """The plane and its white level, mended if lone pixels are what set that level."""
    median = cv2.medianBlur(np.ascontiguousarray(plane), 3)
    height = float(median.max()) - black
    if not 0 < _HOT * height < white - black:
        return plane, white
    mended = np.where(plane > black + 2 * height, median, plane)
    return mended, quantile(sample_of(mended), 1 - _CLIPPED_SHARE)


def _finite(plane: np.ndarray) -> np.ndarray:
    """Float32 without NaN or infinity: those pixels, usually padding, become background."""
    plane = plane.astype(np.float32)
    known = np.isfinite(plane)
    if not known.all():
        plane[~known] = quantile(plane[known], 10 * _BACKGROUND_SHARE) if known.any() else 0
    return plane
