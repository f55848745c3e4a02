"""The one reader for sample sheets and score tables."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from atlas.errors import InputError
from atlas.tabular.formulas import original_text
from atlas.tabular.header import fold_title
from atlas.tabular.rows import NumberedRows, numbered_rows

# Rows are turned into columns this many at a time, so that memory holds each repeated text once.
CHUNK_ROWS = 20_000
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060")) | {0xA0: " ", 0x202F: " "}


def read_table(
    stream: IO[bytes],
    *,
    name: str,
    header_has: Collection[str],
    report: Callable[[str], None] | None = None,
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
    fitted = _fitted_rows(rows, width=len(names), name=name, lines=lines, report=report)
    chunks = [np.empty((0, len(names)), dtype=object)]
    while chunk := list(islice(fitted, CHUNK_ROWS)):
        chunks.append(_clean_cells(np.array(chunk, dtype=object)))
    named = [place for place, column in enumerate(names) if column]
    cells = np.concatenate(chunks)[:, named]
    kept = ~((cells == "").all(axis=1) | (cells == np.array(titles, dtype=object)[named]).all(axis=1))
    frame = pd.DataFrame(
        cells[kept],
        columns=[names[place] for place in named],
        index=pd.Index(np.array(lines, dtype=int)[kept], name="line"),
        dtype=str,
    )
    frame.attrs["titles"] = {names[place]: titles[place] for place in named}
    return frame


def _fitted_rows(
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


def _clean_cells(cells: np.ndarray) -> np.ndarray:
    codes, texts = pd.factorize(cells.ravel())
    return np.array([_clean(text) for text in texts], dtype=object)[codes].reshape(cells.shape)


def _clean(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return original_text(text.strip())
