"""The radial profile, from the nucleus's core to just beyond the cell's outline."""

import cv2
import numpy as np

from imaging.fluorescence.features.columns import DARK, Columns
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import COMPARTMENTS, Zone
from imaging.statistics import ratio


def profile_features(scene: Scene, protein: np.ndarray, light: np.ndarray) -> Columns:
    """Each zone's mean over the cell's, and the cell's over the field's. `light` is by listed pixel."""
    bounds = scene.zones.bounds
    sums = np.diff(np.append(0, light.cumsum(dtype=float))[bounds]).reshape(-1, len(Zone))
    areas = np.diff(bounds).reshape(-1, len(Zone))
    means = ratio(sums, areas, empty=np.nan) + DARK
    cell = COMPARTMENTS["cell"]
    brightness = ratio(sums[:, cell].sum(axis=1), areas[:, cell].sum(axis=1), empty=np.nan) + DARK
    inside = (scene.cells.labels > 0).view(np.uint8)
    background = cv2.mean(protein, 1 - inside)[0] + DARK
    return {
        "intensity_to_field": brightness / (cv2.mean(protein, inside)[0] + DARK),
        "intensity_to_background": brightness / background,
        **{f"profile_{zone.name.lower()}": means[:, zone] / brightness for zone in Zone},
        "profile_nuclear_holes_to_core": means[:, Zone.NUCLEAR_HOLES] / means[:, Zone.NUCLEAR_CORE],
        "profile_nuclear_rim_to_sides": (means[:, Zone.NUCLEAR_RIM] + means[:, Zone.PERINUCLEAR_RIM])
        / (means[:, Zone.NUCLEAR_CORE] + means[:, Zone.CYTOPLASM_INNER]),
    }
