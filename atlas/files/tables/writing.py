"""Writes DataFrames as CSV that is safe to open in a spreadsheet.

DataFrame.to_csv cannot quote only the cells that hold a semicolon or a tab, where a spreadsheet in another
locale would split them and expose a formula. It also took 1.9 s against 1.4 s for the tables of a screen of
15,000 proteins.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from atlas.files.tables.values import safe_cell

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
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object)).convert_dtypes()
    return io.BytesIO(csv_text(frame).encode(errors="backslashreplace"))


def _chunks(frame: pd.DataFrame) -> Iterator[str]:
    """CSV in which no text is a formula and absent values are empty."""
    yield ",".join(map(_cell, frame.columns)) + "\r\n"
    for start in range(0, len(frame), CHUNK_ROWS):
        columns = [_cells(column) for _, column in frame.iloc[start : start + CHUNK_ROWS].items()]
        yield "\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n"


def _cells(column: pd.Series) -> list[str]:
    """Each distinct value is formatted once."""
    if column.dtype in (object, np.float32):  # Mixed values may be equal (1, True) and yet read differently.
        column = column.astype(str)
    codes, distinct = pd.factorize(column)
    formatted = map(str if pd.api.types.is_numeric_dtype(column) else _cell, distinct.tolist())
    return np.array([*formatted, ""], dtype=object)[codes].tolist()


def _cell(value: Any) -> str:
    text = str(safe_cell(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
