"""The whole job for one field: read, segment, check, measure, classify."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.channel_files import read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.features import measure_field
from imaging.fluorescence.loading import LoadedField, with_scale
from imaging.fluorescence.own_masks import cells_around, match_nuclei, nuclei_of_mask, read_mask
from imaging.fluorescence.pattern_calls import DOUBTFUL_FLAGS, PatternCall
from imaging.fluorescence.patterns import classify_field
from imaging.fluorescence.quality import quality_flags
from imaging.fluorescence.segmentation import segment_field
from imaging.fluorescence.segmentation.regions import enlarge_labels, measure_regions, touches_border
from imaging.learning.deep.features import measure_deep
from imaging.learning.model_file import Model

_UNUSABLE_BECAUSE = {
    "no_cells": "no cells were found",
    "no_protein_channel": (
        "there is no protein channel, so the field is only segmented; if one of its images shows the "
        "protein, end that file's name in _protein, or say so with --channels"
    ),
    "absent_protein": "the protein channel shows no staining above its noise",
}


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
    """An unusable field still has its masks and cells, but no features and no call."""

    unusable_reason: str
    flags: tuple[str, ...]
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
    """Analyses the files of one field. Raises ImageError if they cannot be read as one."""
    stains = read_channels(files, parse_channel_order(channels))
    own_cells = None if cell_mask is None else read_mask(cell_mask, stains.shape, of="cell")
    own_nuclei = None if nucleus_mask is None else read_mask(nucleus_mask, stains.shape, of="nucleus")
    field = with_scale(stains, pixel_size, None if own_nuclei is None else nuclei_of_mask(own_nuclei))
    cell_labels, nucleus_labels = _labels(field, method, own_cells, own_nuclei)

    image = field.image
    regions = measure_regions(cell_labels)
    on_border = touches_border(regions, image.shape)
    flags = quality_flags(field, regions.areas.sum())
    result = FieldResult(
        unusable_reason=next((reason for flag, reason in _UNUSABLE_BECAUSE.items() if flag in flags), ""),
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
    wanted = model.pick((cell_features, field_features, *deep_features)) if model else None
    probabilities, call = classify_field(wanted or cell_features, on_border=on_border, model=model)
    return replace(
        result,
        cell_features=cell_features,
        field_features=field_features,
        deep_features=deep_features,
        cell_probabilities=probabilities,
        call=replace(call, uncertain=True) if DOUBTFUL_FLAGS.intersection(flags) else call,
    )


def _labels(
    field: LoadedField, method: str, own_cells: np.ndarray | None, own_nuclei: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels: the user's where given, and the segmenter's for the rest."""
    if own_cells is not None:
        if field.nuclei is None:
            return own_cells, np.zeros_like(own_cells)
        nuclei = enlarge_labels(field.nuclei.labels, own_cells.shape) if own_nuclei is None else own_nuclei
        return own_cells, match_nuclei(own_cells, nuclei)
    if own_nuclei is not None:
        return cells_around(own_nuclei, field), own_nuclei
    return segment_field(field.image, method=method, nuclei=field.nuclei)
