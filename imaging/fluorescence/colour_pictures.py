"""Channels inside RGB pictures: one tinted channel, or a composite of up to three."""

import cv2
import numpy as np

from imaging.fluorescence.contrast import sample_of
from imaging.io import Picture
from imaging.statistics import quantile

# Shares of the brightest colour. JPEG leaks each colour into the others.
_JPEG_LEAK = 0.13
_LOSSLESS_LEAK = 0.04
_PURE_TINT_TOLERANCE = 0.2
_MIXED_TINT_TOLERANCE = 0.1
_BLUR_SIDE = 4
_WHITE_SHARE = 0.8
_SHORTEST_BAR_SHARE = 0.02
_BAR_MARGIN = 4
_BAR_ZONE_SHARE = 0.2


def split_colours(picture: Picture) -> list[np.ndarray | None]:
    """The red, green and blue planes without any scale bar, and None for a colour that shows nothing."""
    planes = [np.array(picture.pixels[..., index]) for index in range(3)]
    _erase_scale_bars(planes)
    red, green, blue = (_smooth_signal(plane) for plane in planes)
    # A reference covers much of a field, but the protein may be one small spot.
    peaks = [quantile(red, 0.999), float(green.max()), quantile(blue, 0.999)]
    least = (_JPEG_LEAK if picture.is_lossy else _LOSSLESS_LEAK) * max(peaks)
    return [plane if peak > least else None for plane, peak in zip(planes, peaks, strict=True)]


def tint_of(rgb: np.ndarray, *, sample_side: int = 256, may_mix: bool = True) -> np.ndarray | None:
    """The colour of a picture that shows one channel, scaled to a largest part of 1; None for a composite."""
    colours = _smooth_signal(rgb[..., :3], sample_side).reshape(-1, 3)
    direction = np.abs(np.linalg.eigh(colours.T @ colours)[1][:, 2])
    along = colours @ direction
    if along.max() <= 0:
        return np.ones(3)
    off_line = np.abs(colours - np.outer(along, direction))
    tint = direction / direction.max()
    # Two stains in one place also make a mixed colour, so that must fit more closely than a pure one.
    tolerance = _MIXED_TINT_TOLERANCE if may_mix and np.sort(tint)[1] > 0.4 else _PURE_TINT_TOLERANCE
    return tint if quantile(off_line, 0.9999) <= tolerance * quantile(along, 0.9999) else None


def untint(rgb: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """The one channel that a tinted picture shows. Of equal colours, JPEG keeps green the best."""
    index = int(np.argmax(tint * [1.05, 1.1, 1]))
    if rgb.dtype == np.uint8 and rgb.flags.c_contiguous:
        return cv2.extractChannel(rgb, index)
    return np.ascontiguousarray(rgb[..., index])


def _smooth_signal(pixels: np.ndarray, sample_side: int = 512) -> np.ndarray:
    smooth = cv2.blur(np.nan_to_num(sample_of(pixels, sample_side), posinf=0, neginf=0), (_BLUR_SIDE,) * 2)
    return smooth - smooth.min(axis=0).min(axis=0)


def _erase_scale_bars(planes: list[np.ndarray]) -> None:
    """Blanks white horizontal bars near the top or bottom edge, with their captions."""
    height, width = planes[0].shape
    white_level = _WHITE_SHARE * max(float(np.nanmax(plane, initial=0)) for plane in planes)
    zone = max(1, round(_BAR_ZONE_SHARE * height))
    for rows in (slice(0, zone), slice(height - zone, height)):
        bands = [plane[rows] for plane in planes]
        white = (np.minimum.reduce(bands) > white_level).view(np.uint8)
        ink = np.zeros_like(white)
        for left, top, length, thickness, area in cv2.connectedComponentsWithStats(white)[2][1:]:
            is_bar = length >= max(5 * thickness, _SHORTEST_BAR_SHARE * width, 12)
            if is_bar and area > 0.85 * length * thickness:
                reach = length // 2
                around = np.s_[max(0, top - reach) : top + reach, max(0, left - reach) : left + 3 * reach]
                ink[around] = white[around]
        if ink.any():
            covered = cv2.dilate(ink, np.ones((2 * _BAR_MARGIN + 1,) * 2, np.uint8)).view(bool)
            for band in bands:
                band[covered] = quantile(band, 0.1)
