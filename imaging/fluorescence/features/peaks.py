"""The brightest few spots of each cell: one or two make a centrosome, a handful nucleoli, dozens vesicles."""

import cv2
import numpy as np

from imaging.fluorescence.features.columns import Columns
from imaging.fluorescence.features.filters import sampled
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import Zone

RANKS = (1, 2, 4, 8, 20)
_WINDOW = np.ones((3, 3), np.uint8)


def peak_features(scene: Scene, name: str, response: np.ndarray, brightness: np.ndarray) -> Columns:
    """Heights of a band-pass response's local maxima by rank, and what lies under the highest."""
    zones, around = scene.zones, scene.surroundings
    is_peak = (
        (response == cv2.dilate(response, _WINDOW)) & (response > 1e-2) & sampled(scene.cells.labels > 0)
    )
    places = np.flatnonzero(zones.listed(is_peak))
    pixels = zones.pixels[places]
    owner = (zones.parts.labels.ravel()[pixels] - 1) // len(Zone)
    order = np.lexsort((-response.ravel()[pixels], owner))
    places, pixels, owner = places[order], pixels[order], owner[order]
    heights = response.ravel()[pixels] / brightness[owner]
    nuclear = around["from_nucleus"][places] < 0

    columns: Columns = {}
    for part, chosen in (("cell", np.ones_like(nuclear)), ("nuclear", nuclear), ("cytoplasm", ~nuclear)):
        table = _ranked(owner[chosen], scene.cells.count)
        height = np.append(heights[chosen], 0)[table]
        found = {f"height_{rank}": height[:, rank - 1] for rank in RANKS}
        found["lead"] = (height[:, 0] + 0.01) / (height[:, 3] + 0.01)
        # The highest peaks speak for the cell, and one that stands out speaks alone.
        weight = height[:, :6] ** 4 + 1e-12
        weight /= weight.sum(axis=1, keepdims=True)
        under = {
            key: np.append(around[key][places[chosen]], 0)[table[:, :6]] for key in ("x", "y", *_UNDER[part])
        }
        for key in _UNDER[part]:
            found[key if key.startswith("from_") else f"on_{key}"] = (under[key] * weight).sum(axis=1)
        gaps = np.hypot(under["x"] - under["x"][:, :1], under["y"] - under["y"][:, :1])
        gaps[height[:, :6] == 0] = 0
        found["gap_to_second"], found["gap_to_next_five"] = gaps[:, 1], gaps[:, 1:].mean(axis=1)
        columns |= {f"{part}_{name}_{feature}": values for feature, values in found.items()}
    return columns


_UNDER = {
    "cell": ("from_nucleus", "from_outline", "microtubules", "medium_microtubules", "er", "coarse_er"),
    "nuclear": ("from_nucleus", "medium_nucleus", "coarse_nucleus", "medium_microtubules"),
    "cytoplasm": ("from_nucleus", "from_outline", "microtubules", "medium_microtubules", "er", "medium_er"),
}


def _ranked(owner: np.ndarray, cells: int) -> np.ndarray:
    """For sorted owners, the positions of each cell's first entries, and -1 where it has no more."""
    bounds = np.searchsorted(owner, np.arange(cells + 1))
    table = bounds[:-1, None] + np.arange(max(RANKS))
    return np.where(table < bounds[1:, None], table, -1)
