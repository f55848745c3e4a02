"""All that can be worked out from the cells and reference channels before the protein is seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from imaging.fluorescence.features.columns import ratio
from imaging.fluorescence.features.filters import BANDS, FINEST_BLUR, SplitBlur, blur, sampled
from imaging.fluorescence.features.objects import centres_of_fluorescence
from imaging.fluorescence.features.regions import GREYS, Regions
from imaging.fluorescence.features.zones import GRID, Zones
from imaging.fluorescence.field_image import REFERENCES


@dataclass(frozen=True)
class Scene:
    """Cells and references on the measuring grid. An absent reference is a black plane.

    `surroundings` gives, for each of the zones' listed pixels, where it is in its cell (microns)
    and what each reference shows there (relative to the cell's mean).
    """

    present: frozenset[str]
    cells: Regions
    in_nucleus: np.ndarray
    nuclear_areas: np.ndarray
    zones: Zones
    split_blur: SplitBlur
    references: dict[str, np.ndarray]
    smooth_references: dict[str, np.ndarray]
    centres: dict[str, np.ndarray]
    surroundings: dict[str, np.ndarray]

    @classmethod
    def build(cls, planes: Mapping[str, np.ndarray], cells: Regions, in_nucleus: np.ndarray) -> "Scene":
        references = {role: planes.get(role, np.zeros(in_nucleus.shape, np.uint8)) for role in REFERENCES}
        split_blur = SplitBlur(in_nucleus)
        smooth = {role: blur(plane.astype(np.float32), FINEST_BLUR) for role, plane in references.items()}
        levels = {role: split_blur.levels(plane) for role, plane in smooth.items()}
        relative_dna = (levels["nucleus"][1] + 1) / (levels["nucleus"][3] + 1)
        zones = Zones.divide(cells, in_nucleus, relative_dna)
        centres = {role: centres_of_fluorescence(cells, plane) for role, plane in references.items()}

        owner = zones.owner
        surroundings = _positions(zones, owner, centres["nucleus"])
        for role, plane in references.items():
            scale = (1 / (ratio(cells.histograms(plane) @ GREYS, cells.areas) + 1)).astype(np.float32)[owner]
            listed = [zones.listed(level) * scale for level in (sampled(plane), *levels[role])]
            surroundings[role] = listed[2]
            for band, sharper, softer in zip(("grain", *BANDS), listed, listed[1:], strict=False):
                surroundings[f"{band}_{role}"] = sharper - softer
        return cls(
            present=frozenset(role for role in REFERENCES if role in planes),
            cells=cells,
            in_nucleus=in_nucleus,
            nuclear_areas=cells.histograms(in_nucleus.view(np.uint8), 2)[:, 1],
            zones=zones,
            split_blur=split_blur,
            references=references,
            smooth_references=smooth,
            centres=centres,
            surroundings=surroundings,
        )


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
