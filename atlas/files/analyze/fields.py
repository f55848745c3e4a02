"""One field's rows of fields.csv and cells.csv, and its masks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np

from atlas.files.analyze.items import ImageFile, Item, Options, Outcome, Row, feature_rows, read_models
from atlas.files.columns import PATTERN_COLUMNS
from atlas.files.tables.values import cell_line_key, fold
from imaging.errors import ImageError
from imaging.fluorescence.analysis import FieldResult, analyze_field
from imaging.fluorescence.channels import role_of_name
from imaging.fluorescence.grouping import split_channel
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.pattern_calls import (
    PatternCall,
    by_pattern,
    called_patterns,
    combine_fields,
    patterns_that_differ,
)
from imaging.fluorescence.patterns import TASK
from imaging.fluorescence.preview import render_field
from imaging.io import encode_labels, strip_ending
from imaging.vocabulary import PATTERNS

OVERLAY_SIDE = 1500


def analyze_item(item: Item, options: Options) -> Outcome:
    with ExitStack() as stack:
        cell_mask, nucleus_mask = (
            stack.enter_context(mask.open("rb")) if mask else None for mask in _own_masks(item, options)
        )
        result = analyze_field(
            {file.name: stack.enter_context(file.open("rb")) for file in item.files},
            channels=item.channels or options.channels,
            pixel_size=item.pixel_size or options.pixel_size,
            method=options.method,
            cell_mask=cell_mask,
            nucleus_mask=nucleus_mask,
            model=read_models(options.models, "fields").get(TASK),
        )
    masks = {"cells": result.cell_labels, "nuclei": result.nucleus_labels}
    pictures = [f"masks/{item.title}_{part}.png" for part in masks]
    for name, labels in zip(pictures, masks.values(), strict=True):
        options.output_path(name).write_bytes(encode_labels(labels))
    if options.overlays:
        pictures.append(options.save_overlay(draw_outlines(item, options, masks), item.title))
    tables = {"cells.csv": _cell_rows(result)}
    if (call := result.call) and not set(call.classes) <= set(PATTERNS):
        probabilities = zip(call.classes, call.probabilities.tolist(), strict=True)
        columns = {f"p_{name.replace(' ', '_')}": value for name, value in probabilities}
        tables["locations.csv"] = [{"locations": ";".join(call.patterns), **columns}]
    if options.features and result.cell_features and result.field_features:
        per_cell = zip(result.cells, feature_rows(result.cell_features), strict=True)
        tables["features.csv"] = [{"cell": cell.label, **features} for cell, features in per_cell]
        tables["field_features.csv"] = feature_rows(result.field_features)
    return Outcome(_field_row(result), tables, pictures)


def draw_outlines(item: Item, options: Options, masks: Mapping[str, np.ndarray]) -> np.ndarray:
    """The field as an RGB composite, with the outlines of its "cells" and "nuclei"."""
    with ExitStack() as stack:
        field = load_field(
            {file.name: stack.enter_context(file.open("rb")) for file in item.files},
            channels=item.channels or options.channels,
            pixel_size=item.pixel_size or options.pixel_size,
        )
    return render_field(
        field.image, cell_labels=masks["cells"], nucleus_labels=masks["nuclei"], max_side=OVERLAY_SIDE
    )


def call_columns(call: PatternCall) -> Row:
    return {
        "patterns": _as_patterns(call.patterns),
        "confidence": float(call.confidence),
        "uncertain": bool(call.uncertain),
        **_by_pattern("p", call.classes, call.probabilities),
        **_by_pattern("sd", call.classes, call.variation),
    }


def _own_masks(item: Item, options: Options) -> tuple[ImageFile | None, ImageFile | None]:
    """The user's cell and nucleus masks. The folder may hold the field's own images too."""
    if (folder := options.masks) is None:
        return item.mask, item.nucleus_mask
    images = [file for file in item.files if isinstance(file, Path)]

    def find(*names: str) -> Path | None:
        return next((path for path in options.find_mask(*names) if not any(map(path.samefile, images))), None)

    # Cellpose names a mask after the file that it was given.
    cellpose: dict[bool, list[str]] = {True: [], False: []}
    for path in images:
        shows_nuclei = role_of_name(split_channel(path.name)[1]) == "nucleus"
        cellpose[shows_nuclei].append(f"{PurePosixPath(item.name).parent / strip_ending(path.name)}_cp_masks")
    cells = item.mask or find(f"{item.name}_cells", item.name, f"{item.name}_cp_masks", *cellpose[False])
    nuclei = find(f"{item.name}_nuclei", *cellpose[True])
    if not (cells or nuclei):
        raise ImageError(f"{folder} has no mask named {item.name}, {item.name}_cells or {item.name}_nuclei")
    return cells, nuclei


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
            called = called_patterns(probabilities, call.classes, multi_label=call.multi_label)
            row |= {"patterns": _as_patterns(called), **_by_pattern("p", call.classes, probabilities)}
    return rows


def protein_rows(fields: Sequence[Row]) -> Iterator[Row]:
    """The rows of fields.csv, combined per protein and cell line."""
    genes: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in fields:
        if row.get("gene") and row["status"] == "ok":
            genes[fold(row["gene"])][cell_line_key(row.get("cell_line", ""))].append(row)
    for cell_lines in genes.values():
        calls = {
            name: combine_fields(
                np.array([[row.get(column, 0) for column in PATTERN_COLUMNS] for row in rows]),
                np.array([row["cells"] for row in rows]),
                [row.get("flags", "") for row in rows],
            )
            for name, rows in cell_lines.items()
        }
        for name, rows in cell_lines.items():
            yield {
                "gene": rows[0]["gene"],
                "cell_line": rows[0].get("cell_line", ""),
                "fields": len(rows),
                "cells": sum(row["cells"] for row in rows),
                "differs_between_cell_lines": ";".join(patterns_that_differ(calls)),
                **call_columns(calls[name]),
            }
