"""Reads a sample sheet or an array map, and finds each row's files."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath, PurePosixPath
from typing import IO

import pandas as pd

from atlas.errors import InputError, LimitError
from atlas.files.sheets.array_maps import CoreFinder, read_grid
from atlas.files.sheets.scoring import parse_scoring
from atlas.files.sheets.sources import FileSource
from atlas.files.tables.reading import read_table
from atlas.files.tables.rows import HeaderNotFoundError
from atlas.files.tables.values import parse_pixel_size
from imaging.errors import ImageError

MAX_SHEET_ROWS = 100_000
IMAGE_COLUMNS = ("image", "field", "position")
REQUIRED_COLUMNS = {
    "tissue": ("gene", "antibody", "condition", "tissue", "patient"),
    "fields": ("gene", "antibody"),
}


class NotASheetError(InputError):
    """The table has no column of images, or is some other table about them, such as results."""


@dataclass(frozen=True)
class SheetRow:
    """One row. `name` and `files` are its image's. If the row cannot be used, `problem` says why."""

    line: int
    cells: dict[str, str]
    name: str
    files: tuple[PurePath, ...] = ()
    pixel_size: float | None = None
    mask: PurePath | None = None
    problem: str = ""
    scoring: dict[str, str] = field(default_factory=dict)
    """A core's `compartment` and `target`, where the row gives them."""

    @property
    def settings(self) -> tuple[object, ...]:
        """How its image is to be analysed."""
        return self.mask, self.pixel_size, self.cells.get("channels", "")


@dataclass(frozen=True)
class Sheet:
    """`unreadable` has the reader's message for each row that does not fit the header."""

    name: str
    table: pd.DataFrame
    unreadable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.table) > MAX_SHEET_ROWS:
            raise LimitError(f"{self.name} has more than the limit of {MAX_SHEET_ROWS:,} rows: split it")
        if self.table.empty:
            raise InputError(
                self.unreadable[0] if self.unreadable else f"{self.name} has a header but no rows"
            )

    @property
    def subject(self) -> str:
        """The column that names the images."""
        return next(column for column in IMAGE_COLUMNS if column in self.table)

    @property
    def kind(self) -> str:
        return "fields" if self.subject == "field" else "tissue"

    @property
    def mask_column(self) -> str:
        """The optional column that names a field's own cell labels, or the region of a core that counts."""
        return "mask" if self.kind == "fields" else "region"

    def with_defaults(self, defaults: Mapping[str, str]) -> Sheet:
        """Fills columns that the sheet lacks or leaves empty."""
        table = self.table.copy()
        for column, value in defaults.items():
            if value:
                table[column] = table[column].replace("", value) if column in table else value
        return replace(self, table=table)

    def require_columns(self) -> None:
        """Checks for the columns that `ingest` needs. `analyze` does without them."""
        if "pixel_size_source" in self.table and "status" in self.table:
            # Its predicted level and location would be stored as labels, and then trained on.
            raise NotASheetError(f"{self.name} holds the results of `analyze`: load the sample sheet itself")
        needed = REQUIRED_COLUMNS[self.kind]
        if missing := [column for column in needed if column not in self.table]:
            raise (NotASheetError if len(missing) == len(needed) else InputError)(
                f"{self.name} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}. "
                f"A sheet of {self.kind} needs {self.subject}, {', '.join(needed)}"
            )

    def rows(self, source: FileSource) -> Iterator[SheetRow]:
        cores = CoreFinder(source)
        for line, cells in zip(self.table.index, self.table.to_dict("records"), strict=True):
            row = SheetRow(line, cells, cells[self.subject])
            try:
                name, files = self._locate(cells, source, cores)
                row = replace(row, name=str(name), files=tuple(files))
                pixel_size = parse_pixel_size(cells.get("pixel_size", ""))
                mask = source.find_image(cells[self.mask_column]) if cells.get(self.mask_column) else None
                scoring = parse_scoring(cells) if self.kind == "tissue" else {}
                yield replace(row, pixel_size=pixel_size, mask=mask, scoring=scoring)
            except (InputError, ImageError, OSError) as error:
                yield replace(row, problem=str(error))
        for message in self.unreadable:
            line, _, problem = message.removeprefix(f"{self.name}, line ").partition(": ")
            yield SheetRow(int(line), {}, "", problem=problem)

    def _locate(
        self, cells: dict[str, str], source: FileSource, cores: CoreFinder
    ) -> tuple[PurePosixPath, list[PurePath]]:
        reference = cells[self.subject]
        if not reference:
            raise InputError(f"the {self.subject} is empty")
        if self.subject == "field":
            return source.find_field(reference)
        if self.subject == "position":
            path = cores.find(reference, slide=cells.get("slide", ""))
        else:
            path = source.find_image(reference)
        return path, [path]


def read_sheet(stream: IO[bytes], *, name: str) -> Sheet:
    unreadable: list[str] = []
    readers = [partial(read_table, header_has=[column], report=unreadable.append) for column in IMAGE_COLUMNS]
    readers += [partial(read_grid, header_has=titles) for titles in (("1", "2"), ("a", "b"))]
    for read in readers:
        stream.seek(0)
        with suppress(HeaderNotFoundError):
            return Sheet(name, read(stream, name=name), tuple(unreadable))
    raise NotASheetError(f"{name} is not a sample sheet: it has no `image`, `field` or `position` column")
