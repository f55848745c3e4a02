"""What the protein looks like in each compartment, where it lies there, and what it lies on."""

import numpy as np

from imaging.fluorescence.features.columns import DARK, Columns
from imaging.fluorescence.features.filters import BANDS
from imaging.fluorescence.features.moments import Averages, Moments
from imaging.fluorescence.features.zones import COMPARTMENTS, MAIN_COMPARTMENTS
from imaging.fluorescence.field_image import REFERENCES

_SLOPE_BANDS = ("fine", "medium", "smooth")
_SHAPES = tuple(f"{size}_{shape}" for size in ("fine", "medium") for shape in ("spot", "ridge", "fibre"))
_REFERENCES_IN = {
    "cell": REFERENCES,
    "nuclear": REFERENCES,
    "perinuclear": ("microtubules", "er"),
    "cytoplasm": ("microtubules", "er"),
    "periphery": ("microtubules",),
}


def compartment_features(moments: Moments, brightness: np.ndarray) -> Columns:
    """`brightness` is each cell's mean grey level."""
    parts = {name: moments.over(zones) for name, zones in COMPARTMENTS.items()}
    columns: Columns = {}
    for name, part in parts.items():
        found = _appearance(part, brightness) | _company(part, _REFERENCES_IN[name])
        if name in MAIN_COMPARTMENTS:
            found |= _placement(part)
        columns |= {f"{name}_{feature}": values for feature, values in found.items()}
    # Weighted by a reference, a mean ignores whatever background the cell's outline took in.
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


def _company(part: Averages, roles: tuple[str, ...]) -> Columns:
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
    """Where the light and the bright detail lie, against an even spread over the compartment."""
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
