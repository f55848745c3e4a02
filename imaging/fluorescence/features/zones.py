"""The parts of each cell, from the nucleus's core to just beyond the outline."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from imaging.fluorescence.features.filters import sampled
from imaging.fluorescence.features.regions import Regions

GRID = 0.36  # microns a pixel: features are measured at this spacing, whatever the input's


class Zone(IntEnum):
    NUCLEAR_HOLES = 0
    NUCLEAR_CORE = 1
    NUCLEAR_RIM = 2
    PERINUCLEAR_RIM = 3
    CYTOPLASM_INNER = 4
    CYTOPLASM_MIDDLE = 5
    CYTOPLASM_OUTER = 6
    FREE_EDGE = 7
    CONTACT_EDGE = 8
    HALO = 9


COMPARTMENTS = {
    "cell": slice(Zone.NUCLEAR_HOLES, Zone.HALO),
    "nuclear": slice(Zone.NUCLEAR_HOLES, Zone.NUCLEAR_RIM),
    "perinuclear": slice(Zone.NUCLEAR_RIM, Zone.CYTOPLASM_MIDDLE),
    "cytoplasm": slice(Zone.CYTOPLASM_INNER, Zone.HALO),
    "periphery": slice(Zone.FREE_EDGE, Zone.HALO + 1),
}
MAIN_COMPARTMENTS = ("cell", "nuclear", "cytoplasm")

# Microns from the nuclear outline at which the zones from NUCLEAR_RIM to CYTOPLASM_OUTER begin.
_ZONE_STARTS = (-1.1, 0.0, 1.0, 3.5, 7.0)
_EDGE_WIDTH = 1.7
_HALO_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
_FARTHEST = 30.0
_HOLE_DARKNESS = 0.9


def depth_in(mask: np.ndarray, spacing: float) -> np.ndarray:
    """Microns from each pixel of a boolean mask to the nearest pixel outside it."""
    return (
        np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), _FARTHEST / spacing) * spacing
    )


@dataclass(frozen=True)
class Zones:
    """The sampled pixels of all cells and their halos, listed by cell and within a cell by zone.

    Those of zone z of the cell in row c are `pixels[bounds[i]:bounds[i + 1]]`, with i = c * len(Zone) + z.
    """

    pixels: np.ndarray
    bounds: np.ndarray
    parts: Regions
    from_nucleus: np.ndarray
    from_outline: np.ndarray

    @classmethod
    def divide(cls, cells: Regions, in_nucleus: np.ndarray, relative_dna: np.ndarray) -> Zones:
        labels = sampled(cells.labels).astype(np.float32)
        inside = labels > 0
        from_nucleus = sampled(depth_in(~in_nucleus, GRID)) - sampled(depth_in(in_nucleus, GRID))
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        from_outline = depth_in(inside & (cv2.dilate(labels, cross) == labels), 2 * GRID)

        zone = np.full(labels.shape, Zone.NUCLEAR_CORE, np.uint8)
        for start in _ZONE_STARTS:
            zone += from_nucleus > start
        zone[(zone == Zone.NUCLEAR_CORE) & (relative_dna < _HOLE_DARKNESS)] = Zone.NUCLEAR_HOLES
        edge = (zone > Zone.PERINUCLEAR_RIM) & (from_outline < _EDGE_WIDTH)
        zone[edge] = Zone.CONTACT_EDGE
        zone[edge & (cv2.erode(inside.view(np.uint8), _HALO_KERNEL) == 0)] = Zone.FREE_EDGE
        zone[~inside] = Zone.HALO

        owner = np.where(inside, labels, cv2.dilate(labels, _HALO_KERNEL)).astype(np.int32)
        parts = Regions(np.where(owner > 0, (owner - 1) * len(Zone) + zone + 1, 0), cells.count * len(Zone))
        pixels = np.flatnonzero(owner > 0)
        keys = parts.labels.ravel()[pixels].astype(np.min_scalar_type(parts.count))
        pixels = pixels[np.argsort(keys, kind="stable")]
        return cls(pixels, np.append(0, parts.areas.cumsum()), parts, from_nucleus, from_outline)

    @property
    def owner(self) -> np.ndarray:
        """The row of the cell that each listed pixel belongs to."""
        sizes = np.diff(self.bounds[:: len(Zone)])
        return np.repeat(np.arange(len(sizes)), sizes)

    def listed(self, plane: np.ndarray) -> np.ndarray:
        return plane.ravel().take(self.pixels, mode="clip")
