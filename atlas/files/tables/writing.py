"""CSV output."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from atlas.files.tables.formulas import safe_cell

CHUNK_ROWS = 50_000
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_csv(frame: pd.DataFrame, target: Path) -> None:
    with target.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(_chunks(frame))


def csv_text(frame: pd.DataFrame) -> str:
    return "".join(_chunks(frame))


def open_as_csv(frame: pd.DataFrame) -> io.BytesIO:
    """A user's DataFrame as the file that they would have saved, so that one reader checks both."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    # One missing value turns a column of ids into floats, and patient 7 must not become 7.0.
    frame = frame.convert_dtypes(convert_string=False, convert_boolean=False, convert_floating=False)
    return io.BytesIO(csv_text(frame).encode(errors="backslashreplace"))


def _chunks(frame: pd.DataFrame) -> Iterator[str]:
    """CSV in which no text is a formula and absent values are empty."""
    yield ",".join(map(_cell, frame.columns)) + "\r\n"
    for start in range(0, len(frame), CHUNK_ROWS):
        columns = [_cells(column) for _, column in frame.iloc[start : start + CHUNK_ROWS].items()]
        yield "\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n"


def _cells(column: pd.Series) -> list[str]:
    """Each distinct value is formatted once, which is what makes a large table quick."""
    if column.dtype in (object, np.float32):  # Mixed values may be equal (1, True) and yet read differently.
        column = column.astype(str)
    codes, distinct = pd.factorize(column)
    formatted = map(str if pd.api.types.is_numeric_dtype(column) else _cell, distinct.tolist())
    return np.array([*formatted, ""], dtype=object)[codes].tolist()


def _cell(value: Any) -> str:
    text = str(safe_cell(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
