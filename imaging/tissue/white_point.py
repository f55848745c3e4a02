"""Estimates the colour that the scanner gives to empty glass."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import resize_mask
from imaging.tissue.filters import channel_range, grow, shrink
from imaging.tissue.pyramid import Pyramid

USUAL_WHITE = (240.0, 240.0, 240.0)
FLAT = 3
"""The most that glass varies between neighbouring overview pixels, in 8-bit steps."""
LEAST_GLASS = 0.01
BRIGHTEST_SHARE = 0.02


@dataclass(frozen=True)
class Background:
    white: np.ndarray
    source: str
    """"glass", "gaps" (the clearest places within the tissue) or "assumed"."""
    padding: np.ndarray
    """The overview's pixels that were never scanned, such as the corners of a rotated image."""


def find_background(overview: np.ndarray, pyramid: Pyramid) -> Background:
    """`overview` is the pyramid at some 400 px a side."""
    darkest, brightest = channel_range(overview)
    black_fill, white_fill = _joined_to_frame(brightest <= 8), _joined_to_frame(darkest >= 253)
    padding = grow(black_fill | white_fill, 2)
    glass = _glass_beside_tissue(overview, padding)
    if glass is not None:
        return Background(glass, "glass", padding)
    scanned = ~(black_fill | white_fill)
    if white_fill.mean() > LEAST_GLASS and not all(edge.any() for edge in _edges(grow(scanned, 2))):
        # White all round the tissue is glass that the scanner clipped, or a background cut away.
        return Background(np.full(3, 255.0), "glass", grow(black_fill, 2))
    # Shrinking averages away the noise and the halos of sharpening, which are brighter than glass.
    detail = pyramid.within(int(np.clip(pyramid.side / 3, 170, 1024)))
    gaps = _clearest_gaps(detail, resize_mask(~padding, detail.shape))
    if gaps is not None:
        return Background(gaps, "gaps", padding)
    return Background(np.array(USUAL_WHITE), "assumed", padding)


def _edges(plane: np.ndarray) -> tuple[np.ndarray, ...]:
    return plane[0], plane[-1], plane[:, 0], plane[:, -1]


def _joined_to_frame(mask: np.ndarray) -> np.ndarray:
    if not any(edge.any() for edge in _edges(mask)):
        return np.zeros_like(mask)
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    along_frame = np.bincount(np.concatenate(_edges(labels)), minlength=count)
    # Fill runs along the frame for longer than a black nucleus or a clear gap that the frame cuts.
    is_fill = along_frame > 0.1 * max(mask.shape)
    is_fill[0] = False
    return is_fill[labels]


def _glass_beside_tissue(overview: np.ndarray, padding: np.ndarray) -> np.ndarray | None:
    grey = cv2.blur(cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY), (3, 3))
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= FLAT
    flat &= ~padding
    if flat.mean() < LEAST_GLASS:
        return None
    textured = shrink(~flat & ~padding, 5)
    if padding.any() and not textured.any():
        return None
    beside = flat & grow(grow(textured, 8), 8)
    if beside.sum() < 0.2 * LEAST_GLASS * flat.size:
        beside = flat
    # Mucus, colloid and shadows are flat too, but darker than glass.
    beside &= grey >= np.percentile(grey[beside], 70) - FLAT
    level = np.median(grey[beside])
    if level < 100 or (grey[textured] > level + 2 * FLAT).sum() > 0.05 * textured.sum():
        return None
    return np.maximum(overview[beside].mean(axis=0), 1)


def _clearest_gaps(detail: np.ndarray, scanned: np.ndarray) -> np.ndarray | None:
    pixels = detail[scanned]
    if not len(pixels):
        return None
    grey = cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY)[scanned]
    white = pixels[grey >= np.quantile(grey, 1 - BRIGHTEST_SHARE)].mean(axis=0)
    could_be_glass = white.max() > 160 and white.min() > 0.72 * white.max()
    return white if could_be_glass else None
