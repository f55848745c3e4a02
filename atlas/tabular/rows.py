"""The rows of a CSV, TSV or XLSX file, from its header on, each with its line number."""

import csv
import gzip
import io
import math
import zlib
from collections.abc import Collection, Iterator
from importlib import import_module
from itertools import chain, islice
from typing import IO

import charset_normalizer

from atlas.errors import InputError
from atlas.tabular.header import HEADER_SEARCH_ROWS, is_header, no_header_error
from atlas.tabular.limits import MAX_BYTES, check_size

SEPARATORS = ",\t;|"
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_END_MARK = "\x00end"

NumberedRows = Iterator[tuple[int, list[str]]]


def numbered_rows(stream: IO[bytes], *, name: str, header_has: Collection[str]) -> NumberedRows:
    """The header, then every later row. The format is told by content."""
    data = _unpacked(stream, name)
    if data.startswith(b"PK\x03\x04"):
        # Importing openpyxl takes longer than reading most tables.
        return import_module("atlas.tabular.workbooks").workbook_rows(data, name, header_has)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or password-protected Excel file: save it as .xlsx or CSV")
    # The first encoding that fits is right; the library's own ranking reads short UTF-8 as Windows text.
    fitting = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    decoded = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if decoded is None:
        raise InputError(f"{name} is not a table in a known text encoding: save it as CSV UTF-8")
    return _text_rows(str(decoded), name, header_has)


def _unpacked(stream: IO[bytes], name: str) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged or cut-off gzip file: {error}") from error
    check_size(name, size=len(data))
    return data


def _text_rows(text: str, name: str, header_has: Collection[str]) -> NumberedRows:
    check_size(name, rows=max(text.count("\n"), text.count("\r")) - 1)
    # StringIO would hold four bytes for every character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    line = 1
    try:
        start, separator = _find_header(top, name, header_has)
        if '"' not in text:  # Then a line is a row, and splitting it is much quicker than parsing it.
            split = (row.rstrip("\r\n").split(separator) for row in chain(top[start:], lines))
            yield from enumerate(split, start + 1)
            return
        # An unclosed quote swallows the end mark, which is how it shows.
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
    """The header's place among the lines, and the separator that makes it one."""
    tried: list[list[str]] = []
    for place, line in enumerate(lines):
        splits = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS
        }
        headers = {mark: len(cells) for mark, cells in splits.items() if is_header(cells, header_has)}
        if headers:
            return place, max(headers, key=headers.__getitem__)
        tried.extend(splits.values())
    raise no_header_error(tried, name=name, header_has=header_has)
