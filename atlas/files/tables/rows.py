"""Reads the rows of a CSV, TSV or XLSX file, from its header on, each with its line number."""

import csv
import gzip
import io
import math
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

import charset_normalizer

from atlas.errors import InputError, LimitError

MAX_ROWS = 2_000_000
MAX_BYTES = 500_000_000
HEADER_SEARCH_ROWS = 100
SEPARATORS = ",\t;|"
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_END_MARK = "\x00end"

type NumberedRows = Iterator[tuple[int, list[str]]]


class HeaderNotFoundError(InputError):
    """No row holds the columns that were asked for."""


def numbered_rows(stream: IO[bytes], *, name: str, header_has: Collection[str]) -> NumberedRows:
    """The header, then every later row. The format is detected from the content."""
    data = _decompress(stream, name)
    if data.startswith(b"PK\x03\x04"):
        return _workbook_rows(data, name, header_has)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or password-protected Excel file: save it as .xlsx or CSV")
    # The first encoding that fits is right; the library's own ranking reads short UTF-8 as Windows text.
    fitting = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    decoded = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if decoded is None:
        raise InputError(f"{name} is not a table in a known text encoding: save it as CSV UTF-8")
    return _text_rows(str(decoded), name, header_has)


def fold_title(title: str) -> str:
    """A column's name: lower case, with `_` for spaces and hyphens."""
    visible = "".join(letter for letter in title if unicodedata.category(letter) != "Cf")
    return re.sub(r"[\s_-]+", "_", visible.strip(" \t\r\n\xa0#").casefold())


def _decompress(stream: IO[bytes], name: str) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged or cut-off gzip file: {error}") from error
    _check_size(name, size=len(data))
    return data


def _text_rows(text: str, name: str, header_has: Collection[str]) -> NumberedRows:
    _check_size(name, rows=max(text.count("\n"), text.count("\r")) - 1)
    # StringIO would hold four bytes for every character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    line = 1
    try:
        start, separator = _find_header(top, name, header_has)
        # An unclosed quote shows as a cell that runs on into the end mark.
        reader = csv.reader(
            chain(top[start:], lines, [_END_MARK]), delimiter=separator, skipinitialspace=True
        )
        line = first_line = start + 1
        for cells in reader:
            if cells and cells[-1].endswith(_END_MARK):
                if cells != [_END_MARK]:
                    raise InputError(f'{name}, line {line}: a quotation mark (") is never closed')
                return
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: not a table, or a quote is never closed ({error})") from error


def _find_header(lines: list[str], name: str, header_has: Collection[str]) -> tuple[int, str]:
    """The header's index among the lines, and the separator that makes it one."""
    tried: list[list[str]] = []
    for index, line in enumerate(lines):
        splits = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS
        }
        headers = {mark: len(cells) for mark, cells in splits.items() if _is_header(cells, header_has)}
        if headers:
            return index, max(headers, key=headers.__getitem__)
        tried.extend(splits.values())
    raise _no_header_error(tried, name=name, header_has=header_has)


def _workbook_rows(data: bytes, name: str, header_has: Collection[str]) -> NumberedRows:
    import openpyxl  # Importing it takes longer than reading most tables.

    try:
        _check_size(name, size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheet, start = _find_sheet(workbook, name, header_has)
        for line, row in enumerate(sheet.iter_rows(min_row=start, values_only=True), start):
            _check_size(name, rows=line - start)
            yield line, list(map(_cell_text, row))
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not a readable .xlsx workbook: {error}") from error


def _find_sheet(workbook: Any, name: str, header_has: Collection[str]) -> tuple[Any, int]:
    """The one visible sheet that holds the table, and its header's row number."""
    tried, found = [], []
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some writers state a wrong size.
        top = [
            list(map(_cell_text, row))
            for row in islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS)
        ]
        tried.extend(top)
        found.extend([(sheet, line) for line, row in enumerate(top, 1) if _is_header(row, header_has)][:1])
    if not found:
        raise _no_header_error(tried, name=name, header_has=header_has)
    if len(found) > 1:
        titles = ", ".join(sheet.title for sheet, _ in found)
        raise InputError(f"{name} has such a table on several sheets ({titles}): keep one, or save it as CSV")
    return found[0]


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_size(name: str, *, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{name} holds more than the limit of {MAX_BYTES // 1_000_000} MB")
    if rows > MAX_ROWS:
        raise LimitError(f"{name} has more than the limit of {MAX_ROWS:,} rows")


def _is_header(cells: Sequence[str], header_has: Collection[str]) -> bool:
    names = {fold_title(cell) for cell in cells} - {""}
    return bool(names) and names.issuperset(header_has)


def _no_header_error(rows: Iterable[Sequence[str]], *, name: str, header_has: Collection[str]) -> InputError:
    """Says what the row that is most like a header lacks."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        return InputError(f"{name} is empty")
    nearest = max(filled, key=lambda row: (len(set(map(fold_title, row)) & set(header_has)), len(row)))
    missing = [column for column in header_has if column not in map(fold_title, nearest)]
    found = ", ".join(repr(cell[:40]) for cell in nearest[:20])
    plural = "s" if len(missing) > 1 else ""
    return HeaderNotFoundError(
        f"{name} lacks the column{plural} {', '.join(missing)}. Its header reads: {found}"
    )
