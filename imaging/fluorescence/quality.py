"""Quality flags: what a careful reader should know before trusting a field's result."""

import cv2
import numpy as np

from imaging.fluorescence.contrast import sample_of
from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.loading import LoadedField
from imaging.fluorescence.noise import NOISE_STRUCTURE, WEAK_STRUCTURE, structure_to_noise
from imaging.planes import rescale
from imaging.statistics import quantile

_FEWEST_GREY_LEVELS = 24
_SATURATED_SHARE = {"protein": 0.02, "nucleus": 0.05, "microtubules": 0.05, "er": 0.05}
_FOCUS_GRID_MICRONS = 0.32
_LEAST_SHARPNESS = 1.55


def quality_flags(field: LoadedField, cell_area: float) -> tuple[str, ...]:
    """The flags that apply, where cells cover `cell_area` pixels."""
    image = field.image
    saturated = [role for role in image.planes if cell_area and _is_saturated(image, role, cell_area)]
    raised = {
        "no_cells": cell_area == 0,
        "no_nucleus_channel": field.nuclei is None,
        _protein_flag(image, saturated="protein" in saturated): True,
        **{f"{role}_ignored": True for role in field.ignored_references},
        "saturation": bool(saturated),
        "blur": cell_area > 0 and _is_blurred(image),
        "pixel_size_contradicted": field.pixel_size_contradicted,
        "z_projected": field.projected_planes > 1,
    }
    return tuple(flag for flag, applies in raised.items() if flag and applies)


def sharpness(plane: np.ndarray) -> float:
    """How much steeper the strongest edges are than after a blur of two pixels. Without fine detail, 1."""
    slopes = []
    for sigma in (0.7, 2.0):
        smooth = cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma)
        slope = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
        slopes.append(quantile(slope[::2, ::2], 0.995))
    return slopes[0] / max(slopes[1], 1e-3)


def _protein_flag(image: FieldImage, *, saturated: bool) -> str:
    if "protein" not in image.planes:
        return "no_protein_channel"
    protein = image.planes["protein"]
    structure = structure_to_noise(protein)
    if structure <= NOISE_STRUCTURE:
        return "absent_protein"
    is_weak = not saturated and (structure < WEAK_STRUCTURE or _is_coarsely_counted(protein))
    return "weak_protein" if is_weak else ""


def _is_coarsely_counted(plane: np.ndarray) -> bool:
    """Whether stretching had so few counts to work with that it left wide, even gaps between grey levels."""
    levels = np.flatnonzero(np.bincount(sample_of(plane, 256).astype(np.uint8).ravel()))
    return levels.size > 3 and bool(np.median(np.diff(levels)) > 255 / _FEWEST_GREY_LEVELS)


def _is_saturated(image: FieldImage, role: str, cell_area: float) -> bool:
    # Stretching clips only one pixel in 10,000, unless many share the top value.
    plane = image.planes[role]
    clipped = 4 * int(np.count_nonzero(plane[::4] == 255))
    return clipped > _SATURATED_SHARE[role] * cell_area + 2e-4 * plane.size


def _is_blurred(image: FieldImage) -> bool:
    """A stain may be smooth by nature, so the field is out of focus only if every channel is."""
    scale = min(1, image.pixel_size / _FOCUS_GRID_MICRONS)
    finest_first = [role for role in ("microtubules", "er", "nucleus", "protein") if role in image.planes]
    return all(sharpness(rescale(image.planes[role], scale)) < _LEAST_SHARPNESS for role in finest_first)
