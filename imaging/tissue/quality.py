"""Flags for cores whose score should not be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import blur, resize_mask
from imaging.tissue.cells import Cells
from imaging.tissue.filters import shrink
from imaging.tissue.section import Section
from imaging.tissue.stains import absorbance

FEWEST_CELLS = 25
LEAST_AREA = 0.06
"""Square millimetres; a crop that is full of tissue is exempt."""
LEAST_COVER = 0.1
LEAST_SHARPNESS = 0.35
"""Sharp scans reach 0.5 or more; a blur of two microns brings them to this."""
FINEST_SCAN = 0.1
"""Microns a pixel."""
COLDEST_WITHOUT_COUNTERSTAIN = 0.35


@dataclass(frozen=True)
class Quality:
    tissue_area: float
    """Square millimetres."""
    sharpness: float
    flags: tuple[str, ...]


def assess_quality(section: Section, scored: Cells) -> Quality:
    cover = float(section.tissue.mean())
    area = cover * section.pyramid.width * section.pyramid.height * (section.scale.pixel_size / 1000) ** 2
    sharpness = _sharpness(section)
    fragment = area < LEAST_AREA and cover < LEAST_COVER * section.scanned_share
    raised = {
        "little_tissue": fragment or len(scored.points) < FEWEST_CELLS,
        "blur": sharpness < LEAST_SHARPNESS or _magnifies_nothing(section),
        "no_counterstain": _lacks_counterstain(section),
        "pixel_size_contradicted": section.scale.contradicted,
        "white_assumed": section.white_source == "assumed",
    }
    return Quality(area, sharpness, tuple(flag for flag, is_raised in raised.items() if is_raised))


def _sharpness(section: Section) -> float:
    """Detail of about a pixel over detail of a few, at no finer than 1.5 microns a pixel.

    It is a ratio of optical densities, so the strength of the stain cancels.
    """
    rgb = section.pyramid.zoomed(min(1.0, section.scale.pixel_size / 1.5, 2048 / section.pyramid.side))
    inside = resize_mask(shrink(section.tissue, 1), rgb.shape).view(np.uint8)
    density = absorbance(rgb, section.white).density
    fine, middle, coarse = (blur(density, sigma) for sigma in (0.7, 1.4, 4))
    detail, bulk = (cv2.norm(*pair, cv2.NORM_L1, mask=inside) for pair in ((fine, middle), (middle, coarse)))
    return detail / bulk if bulk else 1.0


def _magnifies_nothing(section: Section) -> bool:
    """Blur merges nuclei into larger blobs, so that a crop seems finer than any scanner is."""
    return section.scale.source == "nuclei" and section.scale.pixel_size < FINEST_SCAN


def _lacks_counterstain(section: Section) -> bool:
    """True when even the coldest pale tissue is pure brown. Heavy DAB hides a counterstain: no verdict."""
    density, warmth = section.light.density[section.tissue], section.light.warmth[section.tissue]
    pale = (density > 0.03) & (density < 0.25)
    if pale.sum() < max(20, 0.3 * (density > 0.03).sum()):
        return False
    return bool(np.percentile(warmth[pale] / density[pale], 2) > COLDEST_WITHOUT_COUNTERSTAIN)
