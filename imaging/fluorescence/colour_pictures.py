"""Channels inside RGB pictures: one tinted channel, or a composite of up to three."""

import cv2
import numpy as np

from imaging.fluorescence.contrast import quantile, sample_of

# JPEG leaks a few percent of each colour into the others.
_LEAK_SHARE = 0.08
_BLUR_SIDE = 5
_WHITE_SHARE = 0.8
_SHORTEST_BAR_SHARE = 0.02
_BAR_MARGIN = 4
_BAR_ZONE_SHARE = 0.2


def split_colours(rgb: np.ndarray) -> list[np.ndarray | None]:
    """The red, green and blue planes without any scale bar, and None for a colour that shows nothing."""
    planes = [np.ascontiguousarray(rgb[..., index]) for index in range(3)]
    _erase_scale_bars(planes)
    peaks = [quantile(_smooth_signal(plane), 0.999) for plane in planes]
    return [
        plane if peak > _LEAK_SHARE * max(peaks) else None for plane, peak in zip(planes, peaks, strict=True)
    ]


def tint_of(rgb: np.ndarray) -> np.ndarray | None:
    """The colour of a picture that shows one channel, scaled to a largest part of 1; None for a composite."""
    coarse = np.nan_to_num(rgb[..., :3][:: 1 + rgb.shape[0] // 128, :: 1 + rgb.shape[1] // 128].astype(float))
    colours = coarse.reshape(-1, 3)
    variances, axes = np.linalg.eigh(np.cov(colours.T, bias=True))
    if variances[1] > _LEAK_SHARE**2 * variances[2]:
        return None
    return np.abs(axes[:, 2]) / np.abs(axes[:, 2]).max() if variances[2] > 0 else np.ones(3)


def untint(rgb: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """The one channel that a tinted picture shows. Of equal colours, JPEG keeps green the best."""
    index = int(np.argmax(tint * [1.05, 1.1, 1]))
    if rgb.dtype == np.uint8 and rgb.flags.c_contiguous:
        return cv2.extractChannel(rgb, index)
    return np.ascontiguousarray(rgb[..., index])


def _smooth_signal(plane: np.ndarray) -> np.ndarray:
    smooth = cv2.blur(np.nan_to_num(sample_of(plane)), (_BLUR_SIDE, _BLUR_SIDE))
    return smooth - smooth.min()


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
            covered = cv2.dilate(ink, None, iterations=_BAR_MARGIN).view(bool)
            for band in bands:
                band[covered] = quantile(band, 0.1)
