"""One field's rows of fields.csv and cells.csv, and its masks."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np

from atlas.files.analyze.classifiers import read_models
from atlas.files.analyze.files import feature_rows, find_beside, output_path, save_picture
from atlas.files.analyze.items import Item, Options, Outcome, Row
from imaging.errors import ImageError
from imaging.fluorescence.analysis import FieldResult, analyze_field
from imaging.fluorescence.channels import role_of_name
from imaging.fluorescence.grouping import split_channel
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.pattern_calls import PatternCall, by_pattern, called_patterns
from imaging.fluorescence.patterns import TASK
from imaging.fluorescence.preview import render_field
from imaging.io import encode_labels, strip_ending
from imaging.vocabulary import PATTERNS

PROBABILITIES = [f"p_{pattern}" for pattern in PATTERNS]
VARIATIONS = [f"sd_{pattern}" for pattern in PATTERNS]
COLUMNS = [
    *("field", "status", "reason", "cells", "patterns", "confidence", "uncertain", *PROBABILITIES),
    *("flags", "pixel_size", "pixel_size_source", "channels", "projected_planes", *VARIATIONS),
]
TABLES = {"cells.csv": ["field", "cell", "x", "y", "area", "on_border", "patterns", *PROBABILITIES]}
OVERLAY_SIDE = 1500


def analyze_item(item: Item, options: Options) -> Outcome:
    with ExitStack() as stack:
        files = {path.name: stack.enter_context(path.open("rb")) for path in item.files}
        cell_mask, nucleus_mask = (
            stack.enter_context(path.open("rb")) if path else None for path in _own_masks(item, options.masks)
        )
        channels, pixel_size = item.channels or options.channels, item.pixel_size or options.pixel_size
        result = analyze_field(
            files,
            channels=channels,
            pixel_size=pixel_size,
            method=options.method,
            cell_mask=cell_mask,
            nucleus_mask=nucleus_mask,
            model=read_models(options.models, "fields").get(TASK),
        )
        if options.overlays:
            outlined = render_field(
                load_field(files, channels=channels, pixel_size=pixel_size).image,
                cell_labels=result.cell_labels,
                nucleus_labels=result.nucleus_labels,
                max_side=OVERLAY_SIDE,
            )
            save_picture(outlined, options.out / "overlays", item.title)
    for part, labels in (("cells", result.cell_labels), ("nuclei", result.nucleus_labels)):
        output_path(options.out / "masks", f"{item.title}_{part}.png").write_bytes(encode_labels(labels))
    tables = {"cells.csv": _cell_rows(result)}
    if (call := result.call) and not set(call.classes) <= set(PATTERNS):
        probabilities = zip(call.classes, call.probabilities.tolist(), strict=True)
        columns = {f"p_{name.replace(' ', '_')}": value for name, value in probabilities}
        tables["locations.csv"] = [{"locations": ";".join(call.patterns), **columns}]
    if options.features and result.cell_features and result.field_features:
        per_cell = zip(result.cells, feature_rows(result.cell_features), strict=True)
        tables["features.csv"] = [{"cell": cell.label, **features} for cell, features in per_cell]
        tables["field_features.csv"] = feature_rows(result.field_features)
    return Outcome(_field_row(result), tables)


def call_columns(call: PatternCall) -> Row:
    return {
        "patterns": _as_patterns(call.patterns),
        "confidence": float(call.confidence),
        "uncertain": bool(call.uncertain),
        **_by_pattern("p", call.classes, call.probabilities),
        **_by_pattern("sd", call.classes, call.variation),
    }


def _own_masks(item: Item, folder: Path | None) -> tuple[Path | None, Path | None]:
    """The user's cell and nucleus masks. They may lie among the images, which are not to pass for them."""

    def find(*names: str) -> Path | None:
        found = (find_beside(folder, name) for name in names)
        return next((path for path in found if path and not any(map(path.samefile, item.files))), None)

    # Cellpose names a mask after the file that it was given.
    place = PurePosixPath(item.name).parent
    cellpose = {f"{place / strip_ending(path.name)}_cp_masks": _shows_nuclei(path) for path in item.files}
    cells = item.mask or find(
        f"{item.name}_cells",
        item.name,
        f"{item.name}_cp_masks",
        *(name for name, of_nuclei in cellpose.items() if not of_nuclei),
    )
    nuclei = find(f"{item.name}_nuclei", *(name for name, of_nuclei in cellpose.items() if of_nuclei))
    if folder and not (cells or nuclei):
        raise ImageError(f"{folder} has no mask named {item.name}, {item.name}_cells or {item.name}_nuclei")
    return cells, nuclei


def _shows_nuclei(path: Path) -> bool:
    return role_of_name(split_channel(path.name)[1]) == "nucleus"


def _by_pattern(prefix: str, classes: Sequence[str], values: np.ndarray) -> Row:
    """A pattern that the model does not know is left empty."""
    folded = by_pattern(dict(zip(classes, values.tolist(), strict=True)))
    return {f"{prefix}_{pattern}": value for pattern, value in folded.items()}


def _as_patterns(classes: Sequence[str]) -> str:
    return ";".join(by_pattern(dict.fromkeys(classes, 1)))


def _field_row(result: FieldResult) -> Row:
    return {
        "status": "unusable" if result.unusable_reason else "ok",
        "reason": result.unusable_reason,
        "cells": len(result.cells),
        "flags": ";".join(result.flags),
        "pixel_size": result.pixel_size,
        "pixel_size_source": result.pixel_size_source,
        "channels": ";".join(result.channels),
        "projected_planes": result.projected_planes,
        **(call_columns(result.call) if result.call else {}),
    }


def _cell_rows(result: FieldResult) -> list[Row]:
    rows: list[Row] = [
        {"cell": cell.label, "x": cell.x, "y": cell.y, "area": cell.area, "on_border": cell.on_border}
        for cell in result.cells
    ]
    if (call := result.call) and result.cell_probabilities is not None:
        for row, probabilities in zip(rows, result.cell_probabilities, strict=True):
            row |= {
                "patterns": _as_patterns(
                    called_patterns(probabilities, call.classes, multi_label=call.multi_label)
                ),
                **_by_pattern("p", call.classes, probabilities),
            }
    return rows
