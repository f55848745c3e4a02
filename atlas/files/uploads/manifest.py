"""The manifest of an upload: its sample sheet, found among the files, and the rest of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from atlas.errors import InputError, LimitError
from atlas.files.sheets.sheet import NotASheetError, Sheet, read_sheet
from atlas.files.uploads.incoming import Incoming, unpack
from atlas.files.uploads.limits import MAX_SHEET_BYTES, MAX_UNPACKED_BYTES, size_text

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".csv.gz", ".tsv.gz")
MAX_TABLES = 20


@dataclass(frozen=True)
class Manifest:
    """A sheet that has the columns it needs, and the other files that came with it."""

    sheet: Sheet
    sheet_file: Incoming
    files: list[Incoming]
    defaults: dict[str, str]


def read_manifest(
    files: Iterable[Incoming],
    *,
    sheet: Incoming | None = None,
    defaults: Mapping[str, str] | None = None,
    most_bytes: int | None = MAX_UNPACKED_BYTES,
) -> Manifest:
    """Stores nothing. Without `sheet`, exactly one of the files, or of their members, must be a sheet."""
    given = {column: value.strip() for column, value in (defaults or {}).items() if value.strip()}
    members = unpack(files, most_bytes=most_bytes)
    sheet_file, table = (sheet, _read(sheet)) if sheet else _find_sheet(members)
    table = table.with_defaults(given)
    table.require_columns()
    return Manifest(table, sheet_file, without_tables(members), given)


def without_tables(files: Iterable[Incoming]) -> list[Incoming]:
    return [file for file in files if not is_table(file.path)]


def is_table(path: PurePath) -> bool:
    return path.name.lower().endswith(TABLE_ENDINGS)


def _find_sheet(files: list[Incoming]) -> tuple[Incoming, Sheet]:
    tables = [file for file in files if is_table(file.path)]
    if len(tables) > MAX_TABLES:
        raise LimitError(f"The upload holds over {MAX_TABLES} tables: send the sample sheet as `sheet`")
    sheets, problems = [], []
    for file in tables:
        try:
            sheets.append((file, _read(file)))
        except InputError as error:
            problems.append(error)
    if len(sheets) > 1:
        names = ", ".join(str(file.path) for file, _ in sheets)
        raise InputError(f"The upload holds several sample sheets ({names}): send one at a time")
    if sheets:
        return sheets[0]
    if problems:
        raise min(problems, key=lambda error: isinstance(error, NotASheetError))
    raise InputError("The upload has no sample sheet: add a CSV, TSV or XLSX file that lists the images")


def _read(file: Incoming) -> Sheet:
    if file.size > MAX_SHEET_BYTES:
        raise LimitError(f"{file.path} is larger than the limit of {size_text(MAX_SHEET_BYTES)} for a sheet")
    with file.open() as stream:
        return read_sheet(stream, name=file.path.name)
