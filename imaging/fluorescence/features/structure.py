"""Features of the protein within each compartment: radial profile, spots, ridges, peaks and references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from imaging.fluorescence.features.regions import DARK, Columns, quantiles
from imaging.fluorescence.features.scene import (
    BANDS,
    COMPARTMENTS,
    MAIN_COMPARTMENTS,
    Scene,
    Zone,
    Zones,
    half_grid,
)
from imaging.fluorescence.field_image import REFERENCES
from imaging.planes import blur
from imaging.statistics import ratio

_PERCENTILES = (10, 50, 90, 99)

_SLOPE_BANDS = ("fine", "medium", "smooth")
_SHAPES = tuple(f"{size}_{shape}" for size in ("fine", "medium") for shape in ("spot", "ridge", "fibre"))
_REFERENCES_IN = {
    "cell": REFERENCES,
    "nuclear": REFERENCES,
    "perinuclear": ("microtubules", "er"),
    "cytoplasm": ("microtubules", "er"),
    "periphery": ("microtubules",),
}

_PEAK_RANKS = (1, 2, 4, 8, 20)
_PEAK_WINDOW = np.ones((3, 3), np.uint8)

_MEASURED_AT_PEAKS = {
    "cell": ("from_nucleus", "from_outline", "microtubules", "medium_microtubules", "er", "coarse_er"),
    "nuclear": ("from_nucleus", "medium_nucleus", "coarse_nucleus", "medium_microtubules"),
    "cytoplasm": ("from_nucleus", "from_outline", "microtubules", "medium_microtubules", "er", "medium_er"),
}


@dataclass(frozen=True)
class Moments:
    """Sums of products of every pair of variables, the constant "one" among them.

    `products` is (cells, zones, variables, variables). Statistics pool the zones, and are NaN
    for a cell that has no pixel in them.
    """

    index: dict[str, int]
    products: np.ndarray

    @classmethod
    def of(cls, zones: Zones, variables: Mapping[str, np.ndarray]) -> Moments:
        """`variables` hold a value for each of the zones' listed pixels."""
        table = np.stack([np.ones(len(zones.pixels), np.float32), *variables.values()], dtype=np.float32)
        products = np.zeros((len(zones.bounds) - 1, len(table), len(table)), np.float32)
        for part, (start, stop) in enumerate(pairwise(zones.bounds.tolist())):
            if stop > start:
                block = table[:, start:stop]
                np.matmul(block, block.T, out=products[part])
        index = {name: position for position, name in enumerate(("one", *variables))}
        return cls(index, products.reshape(-1, len(Zone), len(table), len(table)))

    def over(self, zones: slice) -> Averages:
        sums = self.products[:, zones].sum(axis=1, dtype=float)
        return Averages(self.index, ratio(sums, sums[:, :1, :1], empty=np.nan))


@dataclass(frozen=True)
class Averages:
    """Each cell's mean product of every pair of variables, over one compartment."""

    index: dict[str, int]
    products: np.ndarray

    def mean(self, name: str, times: str = "one") -> np.ndarray:
        return self.products[:, self.index[name], self.index[times]]

    def weighted_mean(self, name: str, weight: str) -> np.ndarray:
        """Tends to the plain mean as the weight vanishes."""
        return (self.mean(name, weight) + 1e-6 * self.mean(name)) / (self.mean(weight) + 1e-6)

    def rms(self, name: str) -> np.ndarray:
        return np.sqrt(self.mean(name, name))

    def covariance(self, first: str, second: str) -> np.ndarray:
        return self.mean(first, second) - self.mean(first) * self.mean(second)

    def deviation(self, name: str) -> np.ndarray:
        return np.sqrt(np.maximum(self.covariance(name, name), 0))

    def correlation(self, first: str, second: str) -> np.ndarray:
        spread = (self.deviation(first) + 1e-2) * (self.deviation(second) + 1e-2)
        return np.clip(self.covariance(first, second) / spread, -1, 1)

    def slope(self, response: str, predictor: str) -> np.ndarray:
        return self.covariance(response, predictor) / (self.deviation(predictor) + 1e-2) ** 2


def structure_features(scene: Scene, protein: np.ndarray, blurred: np.ndarray) -> Columns:
    """The features of each cell that depend on its zones. docs/field-features.md defines them.

    `protein` is a uint8 plane on the scene's grid, and `blurred` is that plane as float32 under the
    FINEST_BLUR.
    """
    zones = scene.zones
    levels = scene.split_blur.levels(blurred)
    listed = [zones.listed(level) for level in levels]
    variables = {"light": listed[0], "smooth": listed[1], "broad": listed[3]}
    variables["grain"] = zones.listed(half_grid(protein)) - listed[0]
    for band, (sharper, wider) in zip(BANDS, pairwise(listed), strict=True):
        variables[band] = sharper - wider
        variables[f"{band}_bright"] = np.maximum(variables[band], 0) ** 2
    softer = blur(blurred, 1.6)
    shapes = {
        "fine": _spots_and_ridges([half_grid(part) for part in _hessian(blur(blurred, 0.6))], reach=1.5),
        "medium": _spots_and_ridges(_hessian(half_grid(softer)), reach=2.5),
    }
    for size, responses in shapes.items():
        variables |= {f"{size}_{shape}": zones.listed(response) for shape, response in responses.items()}

    moments = Moments.of(zones, variables | scene.surroundings)
    brightness = moments.over(COMPARTMENTS["cell"]).mean("light") + DARK
    columns = profile_features(scene, protein, listed[0]) | _percentiles(scene, levels[0], brightness)
    columns |= _compartment_features(moments, brightness)
    peaks = {"spot": _half_grid_maximum(blurred - softer), "blob": levels[1] - levels[3]}
    for name, response in peaks.items():
        columns |= _peak_features(scene, name, response, brightness)
    return columns


def _hessian(smooth: np.ndarray) -> list[np.ndarray]:
    """The Hessian as its mean downward curvature, and the two components of its anisotropy."""
    kernels = (
        np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32) / 2,
        np.array([[0, 1, 0], [-1, 0, -1], [0, 1, 0]], np.float32) / 2,
        np.array([[-1, 0, 1], [0, 0, 0], [1, 0, -1]], np.float32) / 4,
    )
    return [cv2.filter2D(smooth, -1, kernel) for kernel in kernels]


def _spots_and_ridges(hessian: Sequence[np.ndarray], reach: float) -> dict[str, np.ndarray]:
    """The responses to bright spots, bright lines, and lines that keep their direction for `reach` pixels."""
    mean, straight, diagonal = hessian
    anisotropy = cv2.magnitude(straight, diagonal)
    crest = np.maximum(mean, 0)
    # Weighted by the crest, a line's direction survives averaging; that of noise and spots cancels.
    aligned = cv2.magnitude(blur(straight * crest, reach), blur(diagonal * crest, reach))
    return {
        "spot": np.maximum(mean - anisotropy, 0),
        "ridge": np.minimum(crest, anisotropy),
        "fibre": cv2.sqrt(aligned),
    }


def profile_features(scene: Scene, protein: np.ndarray, light: np.ndarray) -> Columns:
    """Each zone's mean over the cell's, and the cell's over the field's. `light` is by zone pixel."""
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


def _percentiles(scene: Scene, smooth: np.ndarray, brightness: np.ndarray) -> Columns:
    # Square-root bins resolve dim cells better than whole grey levels do.
    roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(smooth, 0)), alpha=8)
    histograms = scene.zones.parts.histograms(roots, 129).reshape(-1, len(Zone), 129)
    columns = {}
    for name in MAIN_COMPARTMENTS:
        counts = histograms[:, COMPARTMENTS[name]].sum(axis=1)
        values = (quantiles(counts, tuple(rank / 100 for rank in _PERCENTILES)) / 8) ** 2 + DARK
        values[~counts.any(axis=1)] = np.nan
        for rank, value in zip(_PERCENTILES, values.T, strict=True):
            columns[f"{name}_percentile_{rank}"] = value / brightness
        columns[f"{name}_peak_to_median"] = values[:, 3] / values[:, 1]
    return columns


def _compartment_features(moments: Moments, brightness: np.ndarray) -> Columns:
    """Appearance, agreement with references, and placement. `brightness` is each cell's mean grey level."""
    parts = {name: moments.over(zones) for name, zones in COMPARTMENTS.items()}
    columns: Columns = {}
    for name, part in parts.items():
        found = _appearance(part, brightness) | _reference_agreement(part, _REFERENCES_IN[name])
        if name in MAIN_COMPARTMENTS:
            found |= _placement(part)
        columns |= {f"{name}_{feature}": values for feature, values in found.items()}
    # Weighting by a reference leaves out any background that lies within the cell's outline.
    nuclear = parts["nuclear"].mean("light") + DARK
    for suffix, weight in (("", "one"), ("_on_microtubules", "microtubules"), ("_on_er", "er")):
        cytoplasm = parts["cytoplasm"].weighted_mean("light", weight) + DARK
        columns[f"nuclear_to_cytoplasm{suffix}"] = nuclear / cytoplasm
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


def _reference_agreement(part: Averages, roles: tuple[str, ...]) -> Columns:
    """How the protein's detail at each scale follows that of each reference."""
    columns: Columns = {}
    level = part.mean("light") + DARK
    for role in roles:
        for band in ("grain", *BANDS, "smooth"):
            reference = role if band == "smooth" else f"{band}_{role}"
            columns[f"{band}_correlation_{role}"] = part.correlation(band, reference)
            if band in _SLOPE_BANDS:
                # Unlike the correlation, the slope does not fall as the protein gets noisier.
                columns[f"{band}_slope_{role}"] = part.slope(band, reference) * part.mean(role) / level
        for band in ("fine", "medium"):
            under = part.weighted_mean(role, f"{band}_bright")
            columns[f"{band}_on_{role}"] = (under + 0.01) / (part.mean(role) + 0.01)
    return columns


def _placement(part: Averages) -> Columns:
    """Where the intensity and the bright detail lie, compared with an even spread over the compartment."""
    columns: Columns = {}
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


def _peak_features(scene: Scene, name: str, response: np.ndarray, brightness: np.ndarray) -> Columns:
    """The heights of a band-pass response's local maxima by rank, and what lies at the highest.

    A centrosome gives one or two peaks, nucleoli a few, and vesicles dozens.
    """
    zones, surroundings = scene.zones, scene.surroundings
    is_peak = (response == cv2.dilate(response, _PEAK_WINDOW)) & (response > 1e-2)
    is_peak &= half_grid(scene.cells.labels > 0)
    places = np.flatnonzero(zones.listed(is_peak))
    pixels = zones.pixels[places]
    owner = (zones.parts.labels.ravel()[pixels] - 1) // len(Zone)
    order = np.lexsort((-response.ravel()[pixels], owner))
    places, pixels, owner = places[order], pixels[order], owner[order]
    heights = response.ravel()[pixels] / brightness[owner]
    nuclear = surroundings["from_nucleus"][places] < 0

    columns: Columns = {}
    for part, chosen in (("cell", np.ones_like(nuclear)), ("nuclear", nuclear), ("cytoplasm", ~nuclear)):
        table = _ranked(owner[chosen], scene.cells.count)
        height = np.append(heights[chosen], 0)[table]
        found = {f"height_{rank}": height[:, rank - 1] for rank in _PEAK_RANKS}
        found["lead"] = (height[:, 0] + 0.01) / (height[:, 3] + 0.01)
        # The fourth power lets one outstanding peak dominate the average over the highest six.
        weight = height[:, :6] ** 4 + 1e-12
        weight /= weight.sum(axis=1, keepdims=True)
        at = {
            key: np.append(surroundings[key][places[chosen]], 0)[table[:, :6]]
            for key in ("x", "y", *_MEASURED_AT_PEAKS[part])
        }
        for key in _MEASURED_AT_PEAKS[part]:
            found[key if key.startswith("from_") else f"on_{key}"] = (at[key] * weight).sum(axis=1)
        gaps = np.hypot(at["x"] - at["x"][:, :1], at["y"] - at["y"][:, :1])
        gaps[height[:, :6] == 0] = 0
        found["gap_to_second"], found["gap_to_next_five"] = gaps[:, 1], gaps[:, 1:].mean(axis=1)
        columns |= {f"{part}_{name}_{feature}": values for feature, values in found.items()}
    return columns


def _half_grid_maximum(plane: np.ndarray) -> np.ndarray:
    """The maximum of each 2 x 2 block, so that no narrow peak falls between the samples."""
    return half_grid(cv2.dilate(plane, np.ones((2, 2), np.uint8), anchor=(0, 0)))


def _ranked(owner: np.ndarray, cells: int) -> np.ndarray:
    """For sorted owners, the positions of each cell's first entries, and -1 where it has no more."""
    bounds = np.searchsorted(owner, np.arange(cells + 1))
    table = bounds[:-1, None] + np.arange(max(_PEAK_RANKS))
    return np.where(table < bounds[1:, None], table, -1)
