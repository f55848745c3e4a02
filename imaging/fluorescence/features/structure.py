"""Where in the cell the protein lies, what it looks like there, and what it lies on."""

from itertools import pairwise

import cv2
import numpy as np

from imaging.fluorescence.features.columns import Columns, ratio
from imaging.fluorescence.features.filters import BANDS, blur, curvature, sampled, spots_and_ridges
from imaging.fluorescence.features.moments import Averages, Moments
from imaging.fluorescence.features.peaks import peak_features
from imaging.fluorescence.features.regions import quantiles
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import COMPARTMENTS, Zone
from imaging.fluorescence.field_image import REFERENCES

DARK = 0.5  # grey levels added to both sides of a ratio, so that black over black is 1
PERCENTILES = (10, 50, 90, 99)
_SHAPES = tuple(f"{size}_{shape}" for size in ("fine", "medium") for shape in ("spot", "ridge", "fibre"))
_REFERENCES_IN = {
    "cell": REFERENCES,
    "nuclear": REFERENCES,
    "perinuclear": ("microtubules", "er"),
    "cytoplasm": ("microtubules", "er"),
    "periphery": ("microtubules",),
}


def structure_features(scene: Scene, protein: np.ndarray, blurred: np.ndarray) -> Columns:
    """`blurred` is the protein as float32 under the FINEST_BLUR."""
    zones = scene.zones
    levels = scene.split_blur.levels(blurred)
    listed = [zones.listed(level) for level in levels]
    variables = {"light": listed[0], "smooth": listed[1], "broad": listed[3]}
    variables["grain"] = zones.listed(sampled(protein)) - listed[0]
    for band, (sharper, wider) in zip(BANDS, pairwise(listed), strict=True):
        variables[band] = sharper - wider
        variables[f"{band}_bright"] = np.maximum(variables[band], 0) ** 2
    softer = blur(blurred, 1.6)
    shapes = {
        "fine": spots_and_ridges(*map(sampled, curvature(blur(blurred, 0.6))), reach=1.5),
        "medium": spots_and_ridges(*curvature(sampled(softer)), reach=2.5),
    }
    for size, responses in shapes.items():
        variables |= {f"{size}_{shape}": zones.listed(response) for shape, response in responses.items()}

    moments = Moments.of(zones, variables | scene.surroundings)
    parts = {name: moments.over(part) for name, part in COMPARTMENTS.items()}
    brightness = parts["cell"].mean("light") + DARK
    columns = _profile(scene, protein, moments, brightness) | _percentiles(scene, levels[0], brightness)
    for name, part in parts.items():
        found = _appearance(part, brightness) | _company(part, _REFERENCES_IN[name])
        columns |= {f"{name}_{feature}": values for feature, values in found.items()}
    for name in ("cell", "nuclear", "cytoplasm"):
        columns |= {f"{name}_{feature}": values for feature, values in _placement(parts[name]).items()}
    columns["nuclear_to_cytoplasm"] = (parts["nuclear"].mean("light") + DARK) / (
        parts["cytoplasm"].mean("light") + DARK
    )
    peaks = {"spot": _sampled_maximum(blurred - softer), "blob": levels[1] - levels[3]}
    for name, response in peaks.items():
        columns |= peak_features(scene, name, response, brightness)
    return columns


def _sampled_maximum(plane: np.ndarray) -> np.ndarray:
    """Sampled so that no narrow peak falls between the samples."""
    return sampled(cv2.dilate(plane, np.ones((2, 2), np.uint8), anchor=(0, 0)))


def _profile(scene: Scene, protein: np.ndarray, moments: Moments, brightness: np.ndarray) -> Columns:
    """The radial profile: each zone's mean relative to the cell's, and the cell's relative to the field."""
    sums = moments.products[:, :, 0]
    means = ratio(sums[..., moments.index["light"]], sums[..., 0], empty=np.nan) + DARK
    inside = (scene.cells.labels > 0).view(np.uint8)
    background = cv2.mean(protein, 1 - inside)[0] + DARK
    return {
        "intensity_mean": brightness - DARK,
        "intensity_to_field": brightness / (cv2.mean(protein, inside)[0] + DARK),
        "intensity_to_background": brightness / background,
        **{f"profile_{zone.name.lower()}": means[:, zone] / brightness for zone in Zone},
        "profile_nuclear_holes_to_core": means[:, Zone.NUCLEAR_HOLES] / means[:, Zone.NUCLEAR_CORE],
        "profile_nuclear_rim_to_sides": (means[:, Zone.NUCLEAR_RIM] + means[:, Zone.PERINUCLEAR_RIM])
        / (means[:, Zone.NUCLEAR_CORE] + means[:, Zone.CYTOPLASM_INNER]),
    }


def _percentiles(scene: Scene, smooth: np.ndarray, brightness: np.ndarray) -> Columns:
    # Square-root bins keep dim cells apart, where whole grey levels would not.
    roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(smooth, 0)), alpha=8)
    histograms = scene.zones.parts.histograms(roots, 129).reshape(-1, len(Zone), 129)
    columns = {}
    for name in ("cell", "nuclear", "cytoplasm"):
        counts = histograms[:, COMPARTMENTS[name]].sum(axis=1)
        values = (quantiles(counts, tuple(rank / 100 for rank in PERCENTILES)) / 8) ** 2 + DARK
        values[~counts.any(axis=1)] = np.nan
        for rank, value in zip(PERCENTILES, values.T, strict=True):
            columns[f"{name}_percentile_{rank}"] = value / brightness
        columns[f"{name}_peak_to_median"] = values[:, 3] / values[:, 1]
    return columns


def _appearance(part: Averages, brightness: np.ndarray) -> Columns:
    """How grainy, spotty and fibrous a compartment is."""
    level = part.mean("light") + DARK
    columns = {"unevenness": part.deviation("broad") / level, "grain": part.rms("grain") / level}
    for band, finer in zip(BANDS, ("grain", *BANDS), strict=False):
        spread = part.rms(band) + 1e-2
        columns |= {
            f"{band}_contrast": spread / level,
            f"{band}_strength": spread / brightness,
            f"{band}_to_finer": spread / (part.rms(finer) + 1e-2),
            f"{band}_bright_share": part.mean(f"{band}_bright") / spread**2,
            f"{band}_tail": part.rms(f"{band}_bright") / spread**2,
        }
    for shape in _SHAPES:
        columns[f"{shape}s"] = part.rms(shape) / (part.rms(shape.partition("_")[0]) + 1e-2)
    return columns


def _company(part: Averages, roles: tuple[str, ...]) -> Columns:
    """How the protein's detail at each scale follows that of each reference."""
    columns = {}
    for role in roles:
        columns[f"smooth_correlation_{role}"] = part.correlation("smooth", role)
        for band in BANDS:
            columns[f"{band}_correlation_{role}"] = part.correlation(band, f"{band}_{role}")
        for band in ("fine", "medium"):
            under = part.weighted_mean(role, f"{band}_bright")
            columns[f"{band}_on_{role}"] = (under + 0.01) / (part.mean(role) + 0.01)
    return columns


def _placement(part: Averages) -> Columns:
    """Where the light and the bright detail lie, against an even spread over the compartment."""
    columns = {}
    for name, weight in (("light", "light"), ("fine", "fine_bright"), ("medium", "medium_bright")):
        for origin in ("from_nucleus", "from_outline"):
            shift = part.weighted_mean(origin, weight) - part.mean(origin)
            columns[f"{name}_{origin}"] = shift / (part.deviation(origin) + 0.1)
        columns[f"{name}_spread"] = _spread(part, weight) / _spread(part, "one")
        columns[f"{name}_side_of_nucleus"] = np.hypot(
            *(part.weighted_mean(axis, weight) - part.mean(axis) for axis in ("heading_x", "heading_y"))
        )
    return columns


def _spread(part: Averages, weight: str) -> np.ndarray:
    x, y, squared = (part.weighted_mean(name, weight) for name in ("x", "y", "squared_radius"))
    return np.sqrt(np.maximum(squared - x * x - y * y, 0) + 0.1)
