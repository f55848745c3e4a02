"""Puts a field on the measuring grid, and computes all that does not depend on the protein."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imaging.fluorescence.features.regions import GREYS, Regions, centres_of_fluorescence
from imaging.fluorescence.features.zones import BANDS, FINEST_BLUR, GRID, SplitBlur, Zones, half_grid
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.planes import blur
from imaging.statistics import ratio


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
