"""Analyses one field: reads, segments, checks, measures and classifies it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

import cv2
import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.channel_files import read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.features import measure_field
from imaging.fluorescence.field_image import NOISE_SNR, WEAK_SNR, FieldImage, signal_to_noise, subsample
from imaging.fluorescence.loading import LoadedField, field_from_channels
from imaging.fluorescence.pattern_calls import PatternCall
from imaging.fluorescence.patterns import classify_field
from imaging.fluorescence.segmentation import segment_field
from imaging.fluorescence.segmentation.field import (
    cells_around_nuclei,
    match_nuclei,
    nuclei_of_mask,
    read_mask,
)
from imaging.fluorescence.segmentation.regions import enlarge_labels, measure_regions, touches_border
from imaging.learning.deep.features import measure_deep
from imaging.learning.model_file import Model
from imaging.planes import rescale
from imaging.quality import UNCERTAIN_FIELD_FLAGS, UNUSABLE_FIELD_FLAGS, QualityFlag
from imaging.statistics import quantile

# Limits for the quality flags.
_MIN_GREY_LEVELS = 24
_SATURATED_SHARE = {"protein": 0.02, "nucleus": 0.05, "microtubules": 0.05, "er": 0.05}
_FOCUS_GRID_MICRONS = 0.32
_MIN_SHARPNESS = 1.55


@dataclass(frozen=True)
class CellOutline:
    """The centre is in the input's pixels, and the area in square microns."""

    label: int
    x: float
    y: float
    area: float
    on_border: bool


@dataclass(frozen=True)
class FieldResult:
    """The analysis of a field. An unusable one still has its masks and cells, but no features and no call.

    `pixel_size` is in microns. The labels are (height, width) uint16 at the input's size, and a nucleus has
    its cell's label. Label i + 1 is entry i of `cells`, and row i of `cell_features` and of
    `cell_probabilities` (cells, classes).
    """

    unusable_reason: str
    flags: tuple[QualityFlag, ...]
    pixel_size: float
    pixel_size_source: str
    channels: tuple[str, ...]
    projected_planes: int
    cell_labels: np.ndarray
    nucleus_labels: np.ndarray
    cells: tuple[CellOutline, ...]
    cell_features: FeatureSet | None = None
    field_features: FeatureSet | None = None
    deep_features: tuple[FeatureSet, ...] = ()
    cell_probabilities: np.ndarray | None = None
    call: PatternCall | None = None


def analyze_field(
    files: Mapping[str, BinaryIO],
    *,
    channels: str = "",
    pixel_size: float | None = None,
    method: str = "default",
    cell_mask: BinaryIO | None = None,
    nucleus_mask: BinaryIO | None = None,
    model: Model | None = None,
) -> FieldResult:
    """Analyses the files of one field, given by name. Raises ImageError if they cannot be read as one.

    `channels` is as for `--channels`, and `pixel_size` is in microns. The method "paper" segments as Newberg
    et al. (2009) do. The masks are label images of the field's size, which replace the segmentation. `model`
    replaces the starter model.
    """
    stains = read_channels(files, parse_channel_order(channels))
    user_cells = None if cell_mask is None else read_mask(cell_mask, stains.shape, of="cell")
    user_nuclei = None if nucleus_mask is None else read_mask(nucleus_mask, stains.shape, of="nucleus")
    nuclei = None if user_nuclei is None else nuclei_of_mask(user_nuclei)
    field = field_from_channels(stains, pixel_size, nuclei)
    cell_labels, nucleus_labels = _segment(field, method, user_cells, user_nuclei)

    image = field.image
    regions = measure_regions(cell_labels)
    areas, on_border = regions.areas * field.pixel_size**2, touches_border(regions, image.shape)
    flags = _quality_flags(field, regions.areas.sum())
    result = FieldResult(
        unusable_reason=next((flag.explanation for flag in UNUSABLE_FIELD_FLAGS if flag in flags), ""),
        flags=flags,
        pixel_size=field.pixel_size,
        pixel_size_source=field.pixel_size_source,
        channels=tuple(image.planes),
        projected_planes=field.projected_planes,
        cell_labels=cell_labels,
        nucleus_labels=nucleus_labels,
        cells=tuple(
            CellOutline(row + 1, x, y, float(areas[row]), bool(on_border[row]))
            for row, (x, y) in enumerate(regions.centres.tolist())
        ),
    )
    if result.unusable_reason:
        return result
    cell_features, field_features = measure_field(image, cell_labels, nucleus_labels)
    deep_features = measure_deep(image, model.families if model else ())
    model_features = model.pick((cell_features, field_features, *deep_features)) if model else None
    probabilities, call = classify_field(model_features or cell_features, on_border=on_border, model=model)
    return replace(
        result,
        cell_features=cell_features,
        field_features=field_features,
        deep_features=deep_features,
        cell_probabilities=probabilities,
        call=replace(call, uncertain=True) if set(flags) & set(UNCERTAIN_FIELD_FLAGS) else call,
    )


def _segment(
    field: LoadedField, method: str, user_cells: np.ndarray | None, user_nuclei: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels: the user's where given, and the segmenter's for the rest."""
    if user_cells is not None:
        if field.nuclei is None:
            return user_cells, np.zeros_like(user_cells)
        nuclei = enlarge_labels(field.nuclei.labels, user_cells.shape) if user_nuclei is None else user_nuclei
        return user_cells, match_nuclei(user_cells, nuclei)
    if user_nuclei is not None:
        return cells_around_nuclei(user_nuclei, field.image, field.nuclei), user_nuclei
    return segment_field(field.image, method=method, nuclei=field.nuclei)


def _quality_flags(field: LoadedField, cell_area: float) -> tuple[QualityFlag, ...]:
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
