"""Reads a sample sheet or a score table into a DataFrame of text."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np
import pandas as pd

from atlas.errors import InputError
from atlas.files.tables.rows import NumberedRows, fold_title, numbered_rows
from atlas.files.tables.values import original_text, parse_number

# Rows are turned into columns this many at a time, and a chunk holds each repeated text once.
CHUNK_ROWS = 2000
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060")) | {0xA0: " ", 0x202F: " "}


def read_table(
    stream: IO[bytes], *, name: str, header_has: Collection[str], report: Callable[[str], None] | None = None
) -> pd.DataFrame:
    """A CSV, TSV or XLSX table, plain or gzipped, as stripped text indexed by line number.

    The header is the first row that holds all of `header_has`. Column names are folded to lower case with
    underscores, and `attrs["titles"]` maps them to the names as written. Columns without a name, empty rows
    and repeats of the header are dropped. A row with more cells than the header is an error, or, given
    `report`, is described to it and dropped.
    """
    rows = numbered_rows(stream, name=name, header_has=header_has)
    header_line, header = next(rows)
    titles = [_clean(cell) for cell in header]
    names = [fold_title(title) for title in titles]
    repeated = [column for column, count in Counter(names).items() if column and count > 1]
    if repeated:
        raise InputError(f"{name}, line {header_line}: the column {repeated[0]} appears more than once")

    lines: list[int] = []
    padded = _padded_rows(rows, width=len(names), name=name, lines=lines, report=report)
    columns = {index: [np.empty(0, dtype=object)] for index, column in enumerate(names) if column}
    while cells := list(chain.from_iterable(islice(padded, CHUNK_ROWS))):
        for index, column in columns.items():
            column.append(_clean_column(cells[index :: len(names)]))
    frame = pd.DataFrame(
        {names[index]: np.concatenate(column) for index, column in columns.items()},
        index=pd.Index(lines, dtype=int, name="line"),
        dtype=str,
        copy=False,
    )
    written = {names[index]: titles[index] for index in columns}
    frame = _without_row(_without_row(frame, written), dict.fromkeys(written, ""))
    frame.attrs["titles"] = written
    return frame


def _without_row(frame: pd.DataFrame, row: dict[str, str]) -> pd.DataFrame:
    matching = frame
    for column, text in row.items():
        matching = matching[matching[column] == text]
    return frame.drop(index=matching.index) if len(matching) else frame


def _padded_rows(
    rows: NumberedRows, *, width: int, name: str, lines: list[int], report: Callable[[str], None] | None
) -> Iterator[list[str]]:
    """Rows of the header's width. Their line numbers are appended to `lines`."""
    for line, cells in rows:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                problem = (
                    f"{name}, line {line}: {len(cells)} cells, but the header has {width}. "
                    "Put quotes around a value that holds the separator, such as a decimal comma"
                )
                if report is None:
                    raise InputError(problem)
                report(problem)
                continue
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        yield cells


def _clean_column(cells: list[str]) -> np.ndarray:
    """Plain ASCII needs only stripping: cleaning every cell took 2.5 s against 1.8 s for 405,000 rows."""
    joined = "".join(cells)
    texts = list(map(str.strip if joined.isascii() and "'" not in joined else _clean, cells))
    first_seen: dict[str, str] = {}
    repeats = len(set(texts[:100])) < 90
    return np.fromiter(
        map(first_seen.setdefault, texts, texts, strict=True) if repeats else texts, object, len(texts)
    )


def _clean(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return original_text(text.strip())


def parse_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers in a column of text, and which cells hold something else. Absent and bad cells are NaN."""
    values = pd.Series(_to_floats(column.tolist()), column.index, name=column.name)
    bad = np.isinf(values)
    return values.mask(bad), bad


def _to_floats(texts: list[str]) -> np.ndarray:
    """NumPy reads a plain column: 1.0 s for the scores of 15,000 proteins, against 1.5 s cell by cell."""
    joined = "\n".join(texts)
    if "_" not in joined and joined.count("\n") < len(texts):
        with suppress(ValueError):
            return np.array([text or "nan" for text in joined.replace(",", ".").split("\n")], dtype=float)
    return np.fromiter(map(parse_number, texts), float)
