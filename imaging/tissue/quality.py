"""Raises a core's quality flags. `imaging.quality` says what each means."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import blur, resize_mask
from imaging.quality import QualityFlag
from imaging.tissue.cells import Cells
from imaging.tissue.filters import shrink
from imaging.tissue.section import Section
from imaging.tissue.stains import absorbance

MIN_CELLS = 25
MIN_TARGET_SHARE, MIN_TARGET_CELLS = 0.25, (20, 100)
"""A core needs a hundred target cells. A small image needs this share of its cells, and twenty."""
MIN_AREA = 0.06
"""Square millimetres; a crop that is full of tissue is exempt."""
MIN_COVER = 0.1
MIN_SHARPNESS = 0.35
"""Sharp scans reach 0.5 or more; a blur of two microns brings them to this."""
MIN_PIXEL_SIZE = 0.1
"""Microns a pixel."""
PURE_DAB_WARMTH = 0.35


@dataclass(frozen=True)
class Quality:
    tissue_area: float
    """Square millimetres."""
    sharpness: float
    flags: tuple[QualityFlag, ...]


def assess_quality(section: Section, cells: Cells, counted: np.ndarray) -> Quality:
    """`counted` says of each cell whether it is of the target type."""
    cover = float(section.tissue.mean())
    area = cover * section.pyramid.width * section.pyramid.height * (section.scale.pixel_size / 1000) ** 2
    sharpness = _sharpness(section)
    fragment = area < MIN_AREA and cover < MIN_COVER * section.scanned_share
    raised = {
        QualityFlag.LITTLE_TISSUE: fragment or len(counted) < MIN_CELLS,
        QualityFlag.NO_TARGET: counted.sum() < np.clip(MIN_TARGET_SHARE * len(counted), *MIN_TARGET_CELLS),
        QualityFlag.BLUR: sharpness < MIN_SHARPNESS or _has_implausible_pixel_size(section),
        QualityFlag.NO_COUNTERSTAIN: _lacks_counterstain(section) and not _has_blue_nuclei(cells),
        QualityFlag.PIXEL_SIZE_CONTRADICTED: section.scale.contradicted,
        QualityFlag.WHITE_ASSUMED: section.white_source == "assumed",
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
    detail, structure = (
        cv2.norm(*pair, cv2.NORM_L1, mask=inside) for pair in ((fine, middle), (middle, coarse))
    )
    return detail / structure if structure else 1.0


def _has_implausible_pixel_size(section: Section) -> bool:
    """Blur merges nuclei into larger blobs, so the estimated pixel becomes smaller than any scanner's."""
    return section.scale.source == "nuclei" and section.scale.pixel_size < MIN_PIXEL_SIZE


def _lacks_counterstain(section: Section) -> bool:
    """Whether even the bluest pale tissue is pure brown. False under heavy DAB, which would hide it."""
    density, warmth = section.light.density[section.tissue], section.light.warmth[section.tissue]
    pale = (density > 0.03) & (density < 0.25)
    if pale.sum() < max(20, 0.3 * (density > 0.03).sum()):
        return False
    return bool(np.percentile(warmth[pale] / density[pale], 2) > PURE_DAB_WARMTH)


def _has_blue_nuclei(cells: Cells) -> bool:
    return bool(np.sum(cells.haematoxylin > 0.1 + cells.nucleus_dab) > 0.05 * len(cells))
