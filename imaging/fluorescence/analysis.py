"""Analyses one field: reads, segments, checks, measures and classifies it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.channel_files import read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.features import measure_field
from imaging.fluorescence.loading import LoadedField, field_from_channels
from imaging.fluorescence.pattern_calls import PatternCall
from imaging.fluorescence.patterns import classify_field
from imaging.fluorescence.quality import quality_flags
from imaging.fluorescence.segmentation import segment_field
from imaging.fluorescence.segmentation.regions import enlarge_labels, measure_regions, touches_border
from imaging.fluorescence.segmentation.user_masks import (
    cells_around_nuclei,
    match_nuclei,
    nuclei_of_mask,
    read_mask,
)
from imaging.learning.deep.features import measure_deep
from imaging.learning.model_file import Model
from imaging.quality import UNCERTAIN_FIELD_FLAGS, UNUSABLE_FIELD_FLAGS, QualityFlag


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
    field = field_from_channels(
        stains, pixel_size, None if user_nuclei is None else nuclei_of_mask(user_nuclei)
    )
    cell_labels, nucleus_labels = _segment(field, method, user_cells, user_nuclei)

    image = field.image
    regions = measure_regions(cell_labels)
    on_border = touches_border(regions, image.shape)
    flags = quality_flags(field, regions.areas.sum())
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
            CellOutline(
                row + 1,
                float(x),
                float(y),
                float(regions.areas[row] * field.pixel_size**2),
                bool(on_border[row]),
            )
            for row, (x, y) in enumerate(regions.centres)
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
