"""Tells tissue from glass, dust, shadows and lettering, on an overview of a few microns a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import blur, resize_mask
from imaging.tissue.artefacts import find_ink
from imaging.tissue.filters import convex_hull, grow, shrink
from imaging.tissue.stains import Absorbance, absorbance, optical_density
from imaging.tissue.white_point import Background

FAINTEST_TISSUE = 0.018
PALE_TISSUE = 0.04
SMOOTHEST_TISSUE = 0.004
OUTLIER_SHARE = 0.1
DUST_SHARE = 0.005
"""A speck that lies apart is dust if it is under this share of the largest piece of tissue."""


@dataclass(frozen=True)
class TissueMap:
    light: Absorbance
    tissue: np.ndarray
    ink: np.ndarray
    magenta: np.ndarray
    """Green's density above the mean of the three: high for eosin and red chromogens, low for H-DAB."""


def map_tissue(overview: np.ndarray, background: Background) -> TissueMap:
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
    tissue = (density > FAINTEST_TISSUE) & kept & ~shadow
    tissue = _without_dust(tissue, light.density, colour)
    # Pale cytoplasm can be as bright as the glass, but it is never as smooth.
    pale = blur(density, 3) < PALE_TISSUE
    tissue |= shrink(grow(tissue, 4), 4) & kept & pale & (texture > SMOOTHEST_TISSUE)
    # Smoothing has spread dark tissue over the glass beside it.
    tissue &= pale | (blur(light.density, 0.5) > FAINTEST_TISSUE)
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
    # Small pieces count only among the large ones. Outside them lie labels, and crumbs of other cores.
    cleaned = np.zeros_like(tissue)
    cleaned[tissue] = (share >= OUTLIER_SHARE)[owner]
    among = np.bincount(owner, convex_hull(cleaned)[tissue]) > 0.5 * areas
    cleaned[tissue] = ((share >= DUST_SHARE) & among)[owner]
    return cleaned
