"""The rows of an Excel workbook."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import openpyxl

from atlas.errors import InputError
from atlas.files.tables.rows import HEADER_SEARCH_ROWS, check_size, is_header, no_header_error


def workbook_rows(data: bytes, name: str, header_has: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    try:
        check_size(name, size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheet, start = _find_sheet(workbook, name, header_has)
        for line, row in enumerate(sheet.iter_rows(min_row=start, values_only=True), start):
            check_size(name, rows=line - start)
            yield line, _texts(row)
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not a readable .xlsx workbook: {error}") from error


def _find_sheet(workbook: openpyxl.Workbook, name: str, header_has: Collection[str]) -> tuple[Any, int]:
    """The one visible sheet that holds the table, and its header's row number."""
    tried, found = [], []
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some writers state a wrong size.
        top = [_texts(row) for row in islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS)]
        tried.extend(top)
        found.extend([(sheet, line) for line, row in enumerate(top, 1) if is_header(row, header_has)][:1])
    if not found:
        raise no_header_error(tried, name=name, header_has=header_has)
    if len(found) > 1:
        titles = ", ".join(sheet.title for sheet, _ in found)
        raise InputError(f"{name} has such a table on several sheets ({titles}): keep one, or save it as CSV")
    return found[0]


def _texts(row: tuple[Any, ...]) -> list[str]:
    return [_cell_text(value) for value in row]


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
