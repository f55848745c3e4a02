"""Finds the colour of the empty glass, and separates tissue from glass, dust, shadows and lettering."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import Pyramid, blur, resize_mask
from imaging.tissue.artefacts import find_ink
from imaging.tissue.filters import channel_range, convex_hull, grow, shrink
from imaging.tissue.stains import Absorbance, absorbance, optical_density

DEFAULT_WHITE = (240.0, 240.0, 240.0)
GLASS_TOLERANCE = 3
"""The most that glass varies between neighbouring overview pixels, in 8-bit steps."""
MIN_GLASS_SHARE = 0.01
BRIGHTEST_SHARE = 0.02

MIN_TISSUE_DENSITY = 0.018
PALE_DENSITY = 0.04
MIN_TISSUE_TEXTURE = 0.004
OUTLIER_SHARE = 0.1
DUST_SHARE = 0.005
"""A speck that lies apart is dust if it is under this share of the largest piece of tissue."""


@dataclass(frozen=True)
class Background:
    white: np.ndarray
    source: str
    """One of "glass", "gaps" (the clearest places within the tissue) or "assumed"."""
    padding: np.ndarray
    """The overview's pixels that were never scanned, such as the corners of a rotated image."""


def find_background(overview: np.ndarray, pyramid: Pyramid) -> Background:
    """The white point (RGB, 0 to 255) and the padding. `overview` is the pyramid at some 400 px a side."""
    darkest, brightest = channel_range(overview)
    black_fill, white_fill = _joined_to_frame(brightest <= 8), _joined_to_frame(darkest >= 253)
    padding = grow(black_fill | white_fill, 2)
    glass = _glass_beside_tissue(overview, padding)
    if glass is not None:
        return Background(glass, "glass", padding)
    scanned = ~(black_fill | white_fill)
    if white_fill.mean() > MIN_GLASS_SHARE and not all(edge.any() for edge in _edges(grow(scanned, 2))):
        # White all round the tissue is glass that the scanner clipped, or a background cut away.
        return Background(np.full(3, 255.0), "glass", grow(black_fill, 2))
    # Shrinking averages away the noise and the halos of sharpening, which are brighter than glass.
    detail = pyramid.within(int(np.clip(pyramid.side / 3, 170, 1024)))
    gaps = _clearest_gaps(detail, resize_mask(~padding, detail.shape))
    if gaps is not None:
        return Background(gaps, "gaps", padding)
    return Background(np.array(DEFAULT_WHITE), "assumed", padding)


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
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= GLASS_TOLERANCE
    flat &= ~padding
    if flat.mean() < MIN_GLASS_SHARE:
        return None
    textured = shrink(~flat & ~padding, 5)
    if padding.any() and not textured.any():
        return None
    beside = flat & grow(grow(textured, 8), 8)
    if beside.sum() < 0.2 * MIN_GLASS_SHARE * flat.size:
        beside = flat
    # Mucus, colloid and shadows are flat too, but darker than glass.
    beside &= grey >= np.percentile(grey[beside], 70) - GLASS_TOLERANCE
    level = np.median(grey[beside])
    if level < 100 or (grey[textured] > level + 2 * GLASS_TOLERANCE).sum() > 0.05 * textured.sum():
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


@dataclass(frozen=True)
class TissueMap:
    light: Absorbance
    tissue: np.ndarray
    ink: np.ndarray
    magenta: np.ndarray
    """Green's density above the mean of the three: high for eosin and red chromogens, low for H-DAB."""


def map_tissue(overview: np.ndarray, background: Background) -> TissueMap:
    """The masks of tissue and ink on a (height, width, 3) uint8 overview of a few microns a pixel."""
    light = absorbance(overview, background.white)
    red, green, blue = optical_density(overview, background.white)
    colour = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    padding = resize_mask(background.padding, overview.shape)
    ink = find_ink(colour, light) & ~padding
    kept = ~(ink | padding)
    density = blur(light.density * kept, 1)
    tint = blur(colour * kept, 2)
    texture = blur(np.abs(light.density * kept - density), 2)
    # Dirt on the coverslip casts a shadow that is grey and out of focus.
    shadow = (tint < 0.1 * density + 0.004) & (texture < 0.05 * density + 0.002)
    tissue = (density > MIN_TISSUE_DENSITY) & kept & ~shadow
    tissue = _without_dust(tissue, light.density, colour)
    # Pale cytoplasm can be as bright as the glass, but it is never as smooth.
    pale = blur(density, 3) < PALE_DENSITY
    tissue |= shrink(grow(tissue, 4), 4) & kept & pale & (texture > MIN_TISSUE_TEXTURE)
    # Smoothing has spread dark tissue over the glass beside it.
    tissue &= pale | (blur(light.density, 0.5) > MIN_TISSUE_DENSITY)
    return TissueMap(light, tissue, ink, green - light.density)


def _without_dust(tissue: np.ndarray, density: np.ndarray, colour: np.ndarray) -> np.ndarray:
    # Lacy tissue, such as lung or fat, falls into small pieces that lie close together.
    _, labels = cv2.connectedComponents(grow(tissue, 2).view(np.uint8))
    owner = labels[tissue]
    if not owner.size:
        return tissue
    areas = np.bincount(owner)
    coloured = np.bincount(owner, colour[tissue]) > 0.1 * np.bincount(owner, density[tissue])
    keep = coloured & (areas >= 30)
    if not keep.any():
        return np.zeros_like(tissue)
    share = areas * keep / areas[keep].max()
    # Small pieces count only within the large ones' hull. Outside it are labels and bits of other cores.
    cleaned = np.zeros_like(tissue)
    cleaned[tissue] = (share >= OUTLIER_SHARE)[owner]
    among = np.bincount(owner, convex_hull(cleaned)[tissue]) > 0.5 * areas
    cleaned[tissue] = ((share >= DUST_SHARE) & among)[owner]
    return cleaned
