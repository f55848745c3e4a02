"""CSV output."""

import csv
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from atlas.tabular.formulas import safe_cell

CHUNK_ROWS = 20_000


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Writes UTF-8 CSV in which no text is a formula and absent values are empty."""
    opened = (
        target.open("w", encoding="utf-8", newline="") if isinstance(target, Path) else nullcontext(target)
    )
    with opened as stream:
        writer = csv.writer(stream)
        writer.writerow(map(safe_cell, frame.columns))
        for start in range(0, len(frame), CHUNK_ROWS):
            chunk = frame.iloc[start : start + CHUNK_ROWS]
            writer.writerows(zip(*(_cells(column) for _, column in chunk.items()), strict=True))


def _cells(column: pd.Series) -> list[Any]:
    # As a Python float, a float32 would gain digits that it never had.
    shown = column.astype(str) if column.dtype == np.float32 else column
    cells = shown.to_numpy(dtype=object, na_value="", copy=True).tolist()
    if pd.api.types.is_numeric_dtype(column):
        return cells
    if isinstance(column.dtype, pd.StringDtype):
        return list(map({text: safe_cell(text) for text in set(cells)}.get, cells))
    return [safe_cell(cell) for cell in cells]
