"""Puts a field on the measuring grid, divides its cells into zones, and measures its references."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from imaging.fluorescence.features.regions import GREYS, Regions, centres_of_fluorescence
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.planes import blur
from imaging.statistics import ratio

GRID = 0.36  # Microns a pixel. Features are measured on this grid, whatever the input's pixel size.

# Microns from the nuclear outline at which the zones from NUCLEAR_RIM to CYTOPLASM_OUTER begin.
_ZONE_STARTS = (-1.1, 0.0, 1.0, 3.5, 7.0)
_EDGE_WIDTH = 1.7
_HALO_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
_MAX_DEPTH = 30.0
_HOLE_DARKNESS = 0.9

BANDS = ("fine", "medium", "coarse")
FINEST_BLUR = 0.9  # In pixels. Each further blur is twice as wide, and a band is the difference of two.
_FURTHER_BLURS = tuple(FINEST_BLUR * (factor**2 - 1) ** 0.5 / 2 for factor in (2, 4, 8))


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


def half_grid(plane: np.ndarray) -> np.ndarray:
    """Every other pixel of every other row, which loses almost nothing of a blurred plane."""
    return np.ascontiguousarray(plane[::2, ::2])


@dataclass(frozen=True)
class Zones:
    """The pixels of all cells and their halos on the half grid, sorted by cell and then by zone.

    Those of zone z of the cell in row c are `pixels[bounds[i]:bounds[i + 1]]`, with i = c * len(Zone) + z.
    `parts` labels the same zones. `from_nucleus` and `from_outline` are planes of distances in microns, the
    first negative inside the nucleus.
    """

    pixels: np.ndarray
    bounds: np.ndarray
    parts: Regions
    from_nucleus: np.ndarray
    from_outline: np.ndarray

    @classmethod
    def divide(cls, cells: Regions, in_nucleus: np.ndarray, relative_dna: np.ndarray) -> Zones:
        labels = half_grid(cells.labels).astype(np.float32)
        inside = labels > 0
        from_nucleus = half_grid(_depth_in(~in_nucleus, GRID)) - half_grid(_depth_in(in_nucleus, GRID))
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        from_outline = _depth_in(inside & (cv2.dilate(labels, cross) == labels), 2 * GRID)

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
        """The values of a plane on the half grid, in the order of `pixels`."""
        return plane.ravel().take(self.pixels, mode="clip")


def _depth_in(mask: np.ndarray, spacing: float) -> np.ndarray:
    """Microns from each pixel of a boolean mask to the nearest pixel outside it."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    return np.minimum(depth, _MAX_DEPTH / spacing) * spacing


class SplitBlur:
    """Blurs the inside and the outside of nuclei separately, so that their edge is not taken for texture."""

    def __init__(self, in_nucleus: np.ndarray) -> None:
        self._inside = half_grid(in_nucleus).astype(np.float32)
        self._weights = []
        for sigma in _FURTHER_BLURS:
            share = blur(self._inside, sigma)
            outer = (1 - self._inside) / np.maximum(1 - share, 1e-3)
            self._weights.append((self._inside / np.maximum(share, 1e-3) - outer, outer))

    def levels(self, smooth: np.ndarray) -> list[np.ndarray]:
        """A float32 plane that has had the FINEST_BLUR, and its three further blurs, on the half grid."""
        finest = half_grid(smooth)
        nuclear = finest * self._inside
        further = [
            blur(nuclear, sigma) * inner + blur(finest, sigma) * outer
            for sigma, (inner, outer) in zip(_FURTHER_BLURS, self._weights, strict=True)
        ]
        return [finest, *further]


@dataclass(frozen=True)
class Scene:
    """A field's cells and reference channels on the measuring grid. An absent reference is a black plane.

    Training measures many proteins in one scene, so its work is done once.
    """

    present: frozenset[str]
    cells: Regions
    nuclear_areas: np.ndarray
    zones: Zones
    split_blur: SplitBlur
    references: dict[str, np.ndarray]
    smooth_references: dict[str, np.ndarray]
    dna_levels: list[np.ndarray]

    @classmethod
    def build(cls, planes: Mapping[str, np.ndarray], cells: Regions, in_nucleus: np.ndarray) -> Scene:
        references = {role: planes.get(role, np.zeros(in_nucleus.shape, np.uint8)) for role in REFERENCES}
        split_blur = SplitBlur(in_nucleus)
        smooth = {role: blur(plane, FINEST_BLUR) for role, plane in references.items()}
        dna = split_blur.levels(smooth["nucleus"])
        return cls(
            present=frozenset(role for role in REFERENCES if role in planes),
            cells=cells,
            nuclear_areas=cells.histograms(in_nucleus.view(np.uint8), 2)[:, 1],
            zones=Zones.divide(cells, in_nucleus, (dna[1] + 1) / (dna[3] + 1)),
            split_blur=split_blur,
            references=references,
            smooth_references=smooth,
            dna_levels=dna,
        )

    @cached_property
    def centres(self) -> dict[str, np.ndarray]:
        return {role: centres_of_fluorescence(self.cells, plane) for role, plane in self.references.items()}

    @cached_property
    def surroundings(self) -> dict[str, np.ndarray]:
        """For each zone pixel: its position in its cell (microns), and each reference over its mean there."""
        zones, owner = self.zones, self.zones.owner
        found = _positions(zones, owner, self.centres["nucleus"])
        for role, plane in self.references.items():
            smooth = self.smooth_references[role]
            levels = self.dna_levels if role == "nucleus" else self.split_blur.levels(smooth)
            means = ratio(self.cells.histograms(plane) @ GREYS, self.cells.areas)
            scale = (1 / (means + 1)).astype(np.float32)[owner]
            listed = [zones.listed(level) * scale for level in (half_grid(plane), *levels)]
            found[role] = listed[2]
            for band, sharper, softer in zip(("grain", *BANDS), listed, listed[1:], strict=False):
                found[f"{band}_{role}"] = sharper - softer
        return found


def _positions(zones: Zones, owner: np.ndarray, origins: np.ndarray) -> dict[str, np.ndarray]:
    rows, columns = np.divmod(zones.pixels.astype(np.int32), np.int32(zones.from_nucleus.shape[1]))
    x = (2 * columns.astype(np.float32) - origins[:, 0].astype(np.float32)[owner]) * GRID
    y = (2 * rows.astype(np.float32) - origins[:, 1].astype(np.float32)[owner]) * GRID
    squared = x * x + y * y
    radius = np.sqrt(squared) + GRID
    return {
        "x": x,
        "y": y,
        "squared_radius": squared,
        "heading_x": x / radius,
        "heading_y": y / radius,
        "from_nucleus": zones.listed(zones.from_nucleus),
        "from_outline": zones.listed(zones.from_outline),
    }


def lay_on_grid(
    image: FieldImage, cell_labels: np.ndarray, nucleus_labels: np.ndarray
) -> tuple[np.ndarray, Scene, np.ndarray]:
    """Resamples a field and its labels to GRID microns a pixel.

    Returns the rows (label - 1) of the cells that still cover a pixel, their scene, and the uint8 protein
    plane.
    """
    image = image.resampled(GRID)
    rows, cells = renumbered(on_grid(cell_labels, image.shape))
    scene = Scene.build(image.planes, cells, on_grid(nucleus_labels, image.shape) > 0)
    return rows, scene, image.planes["protein"]


def on_grid(labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resizes labels to `shape`: each pixel takes the label under its centre."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(labels.shape, shape, strict=True)
    )
    return labels.take(rows, axis=0).take(columns, axis=1)


def renumbered(labels: np.ndarray) -> tuple[np.ndarray, Regions]:
    """The rows (label - 1) of the labels that occur, and their regions numbered without gaps."""
    present = np.zeros(int(labels.max()) + 1, bool)
    present[labels] = True
    present[0] = False
    return np.flatnonzero(present) - 1, Regions(present.cumsum(dtype=np.int32)[labels], int(present.sum()))
