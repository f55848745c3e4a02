"""Raises a field's quality flags. `imaging.quality` says what each means."""

import cv2
import numpy as np

from imaging.fluorescence.field_image import (
    NOISE_SNR,
    WEAK_SNR,
    FieldImage,
    signal_to_noise,
    subsample,
)
from imaging.fluorescence.loading import LoadedField
from imaging.planes import rescale
from imaging.quality import QualityFlag
from imaging.statistics import quantile

_MIN_GREY_LEVELS = 24
_SATURATED_SHARE = {"protein": 0.02, "nucleus": 0.05, "microtubules": 0.05, "er": 0.05}
_FOCUS_GRID_MICRONS = 0.32
_MIN_SHARPNESS = 1.55


def quality_flags(field: LoadedField, cell_area: float) -> tuple[QualityFlag, ...]:
    """The flags that apply to a field whose cells cover `cell_area` pixels."""
    image = field.image
    saturated = [role for role in image.planes if cell_area and _is_saturated(image, role, cell_area)]
    raised: dict[QualityFlag | None, bool] = {
        QualityFlag.NO_CELLS: cell_area == 0,
        QualityFlag.NO_NUCLEUS_CHANNEL: field.nuclei is None,
        _protein_flag(image, saturated="protein" in saturated): True,
        **{QualityFlag(f"{role}_ignored"): True for role in field.ignored_references},
        QualityFlag.SATURATION: bool(saturated),
        QualityFlag.BLUR: cell_area > 0 and _is_blurred(image),
        QualityFlag.PIXEL_SIZE_CONTRADICTED: field.pixel_size_contradicted,
        QualityFlag.Z_PROJECTED: field.projected_planes > 1,
    }
    return tuple(flag for flag, applies in raised.items() if flag and applies)


def _protein_flag(image: FieldImage, *, saturated: bool) -> QualityFlag | None:
    if "protein" not in image.planes:
        return QualityFlag.NO_PROTEIN_CHANNEL
    protein = image.planes["protein"]
    snr = signal_to_noise(protein)
    if snr <= NOISE_SNR:
        return QualityFlag.ABSENT_PROTEIN
    is_weak = not saturated and (snr < WEAK_SNR or _has_few_grey_levels(protein))
    return QualityFlag.WEAK_PROTEIN if is_weak else None


def _has_few_grey_levels(plane: np.ndarray) -> bool:
    """Whether the raw range was so narrow that stretching left wide gaps between the grey levels."""
    levels = np.flatnonzero(np.bincount(subsample(plane, 256).astype(np.uint8).ravel()))
    return levels.size > 3 and bool(np.median(np.diff(levels)) > 255 / _MIN_GREY_LEVELS)


def _is_saturated(image: FieldImage, role: str, cell_area: float) -> bool:
    # Stretching clips only one pixel in 10,000, unless many share the top value.
    plane = image.planes[role]
    clipped = 4 * int(np.count_nonzero(plane[::4] == 255))
    return clipped > _SATURATED_SHARE[role] * cell_area + 2e-4 * plane.size


def _is_blurred(image: FieldImage) -> bool:
    """A stain may be smooth by nature, so the field counts as blurred only if every channel is."""
    scale = min(1, image.pixel_size / _FOCUS_GRID_MICRONS)
    finest_first = [role for role in ("microtubules", "er", "nucleus", "protein") if role in image.planes]
    return all(_sharpness(rescale(image.planes[role], scale)) < _MIN_SHARPNESS for role in finest_first)


def _sharpness(plane: np.ndarray) -> float:
    """The strongest edges' slope over their slope after a blur of two pixels: 1 without fine detail."""
    slopes = []
    for sigma in (0.7, 2.0):
        smooth = cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma)
        slope = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
        slopes.append(quantile(slope[::2, ::2], 0.995))
    return slopes[0] / max(slopes[1], 1e-3)
