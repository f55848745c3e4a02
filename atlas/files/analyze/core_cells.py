"""A core's cells as lines of cells.csv, and as GeoJSON for QuPath.

A core has up to tens of thousands of cells, so each is written by one format string. An image too coarse
to show nuclei is scored at evenly spaced sites, which are not cells and are not written.
"""

import json
import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from atlas.files.geojson import cell_feature, feature_collection, geometry
from imaging.tissue.cells import RAYS, FoundCells
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.overlays import GRADE_COLOURS, UNCOUNTED_COLOUR

# QuPath counts positive cells and works out H-scores from subclasses of these names.
GRADE_CLASSES = ("Negative", "1+", "2+", "3+")
_STAINS = {"nucleus_dab": "%.4f", "cytoplasm_dab": "%.4f", "membrane_dab": "%.4f"}
_CSV_LINE = ",".join(["%d,%.2f,%.2f,%s,%s,%d", *_STAINS.values()]) + "\r\n"


def cell_lines(found: FoundCells) -> list[str]:
    """The values of TISSUE_CELL_COLUMNS."""
    if not found.are_nuclei:
        return []
    columns = (
        *(np.arange(1, len(found.cells) + 1), *found.cells.points.T),
        *(np.array(TISSUE_TYPES)[found.types], np.where(found.counted, "true", "false"), found.grades),
        *(getattr(found.cells, name) for name in _STAINS),
    )
    return [_CSV_LINE % cell for cell in zip(*(column.tolist() for column in columns), strict=True)]


def write_geojson(found: FoundCells, stream: TextIO) -> None:
    start, end = json.dumps(feature_collection([])).split("[]")
    stream.write(f"{start}[")
    if found.are_nuclei:
        stream.writelines(
            "," * (place > 0) + "\n" + feature for place, feature in enumerate(_features(found))
        )
    stream.write(f"\n]{end}\n")


def _features(found: FoundCells) -> Iterator[str]:
    cells = found.cells
    count, ring = len(cells), [*range(RAYS), 0]
    outlines, nuclei = (
        cells.outlines(radii)[:, ring].reshape(count, 2 * len(ring))
        for radii in (cells.cell_radii, cells.nucleus_radii)
    )
    stains = (getattr(cells, name) for name in _STAINS)
    values = np.column_stack([outlines, np.arange(1, count + 1), *stains, nuclei])
    kinds = list(zip(found.types.tolist(), found.counted.tolist(), found.grades.tolist(), strict=True))
    formats = {kind: _feature_format(*kind) for kind in set(kinds)}
    return (formats[kind] % tuple(row.tolist()) for kind, row in zip(kinds, values, strict=True))


def _feature_format(tissue_type: int, counted: bool, grade: int) -> str:
    """It takes the cell's corners, its number, its stains and the nucleus's corners."""
    outline = geometry([[[["%.2f", "%.2f"]] * (RAYS + 1)]])
    feature = cell_feature(
        outline,
        outline,
        measurements={"cell": "%d", "counted": int(counted), "grade": grade, **_STAINS},
        classes=(TISSUE_TYPES[tissue_type].capitalize(), GRADE_CLASSES[grade] if counted else "Not counted"),
        colour=list(GRADE_COLOURS.values())[grade] if counted else UNCOUNTED_COLOUR,
    )
    return re.sub(r'"(%[.\w]+)"', r"\1", json.dumps(feature, separators=(",", ":")))
