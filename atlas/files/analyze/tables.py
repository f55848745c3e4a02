"""CSV files that grow row by row, so that memory stays flat and an interrupted run keeps its results."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from atlas.files.analyze.items import Row
from atlas.files.tables.formulas import safe_cell


class Tables(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._writers: dict[str, tuple[Any, Sequence[str]]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._writers)

    def start(self, name: str, columns: Sequence[str]) -> None:
        # A file's name need not be valid Unicode.
        stream = (self.folder / name).open("w", encoding="utf-8", errors="backslashreplace", newline="")
        writer = csv.writer(self.enter_context(stream))
        writer.writerow(map(safe_cell, columns))
        self._writers[name] = writer, columns

    def add(self, name: str, rows: Iterable[Row]) -> None:
        """A table that was not started takes its columns from its first row."""
        for row in rows:
            if name not in self._writers:
                self.start(name, list(row))
            writer, columns = self._writers[name]
            writer.writerow([_cell(row.get(column)) for column in columns])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}" if value == value else ""
    if isinstance(value, bool):
        return str(value).lower()
    return safe_cell(value)
