"""Writes the tables of an analysis row by row, so memory stays flat and an interrupted run keeps its rows."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from atlas.files.analyze.items import Item, Options, Outcome, Row, Written, named_lines
from atlas.files.analyze.results import AnalysisResult, FieldsResult
from atlas.files.columns import PROTEINS_CSV
from atlas.files.tables.values import safe_cell
from atlas.work.progress import Progress


def write_outcomes(
    result_type: type[AnalysisResult],
    items: Sequence[Item],
    outcomes: Iterable[Outcome],
    options: Options,
    progress: Progress,
    *,
    done: str = "Analysed",
) -> Written:
    columns, main_table = result_type.columns, f"{result_type.kind}.csv"
    name_column = columns[0]
    # A sheet's own label, such as `level`, must not be mistaken for a result.
    sheet_columns = {
        column: f"sheet_{column}" if column in columns else column
        for item in items
        for column in item.sheet
        if column != name_column
    }
    by_protein = result_type is FieldsResult and "gene" in sheet_columns
    protein_fields, failures, written, files = [], {}, set[str](), []
    with _Tables(options.out) as tables:
        tables.start(main_table, list(dict.fromkeys([name_column, *sheet_columns.values(), *columns])))
        if result_type is FieldsResult or options.cells:
            tables.start("cells.csv", [name_column, *result_type.cell_columns])
        for position, (item, outcome) in enumerate(zip(items, outcomes, strict=True)):
            row = {name: item.sheet.get(column, "") for column, name in sheet_columns.items()}
            row |= outcome.row | {name_column: item.title}
            if row["status"] != "failed" and item.title not in written:  # It may be listed under two genes.
                written.add(item.title)
                for name, rows in outcome.tables.items():
                    tables.add(name, ({name_column: item.title, **entry} for entry in rows))
                if outcome.cell_lines:
                    tables.streams["cells.csv"].write(named_lines(item.title, outcome.cell_lines))
                files += outcome.files
            tables.add(main_table, [row])
            tables.flush()
            if row["status"] != "ok":
                failures[position] = outcome.row
            if by_protein:
                protein_fields.append(row)
            progress((position + 1) / len(items), f"{done} {position + 1:,} of {len(items):,}")
        if (options.features or options.patch_features) and "features.csv" not in tables.writers:
            tables.start("features.csv", [name_column])
        if by_protein:
            from atlas.files.analyze.fields import protein_rows

            tables.start("proteins.csv", PROTEINS_CSV)
            tables.add("proteins.csv", protein_rows(protein_fields))
    return Written(items, failures, [*tables.writers, *files])


class _Tables(ExitStack):
    """CSV files that grow row by row."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.writers: dict[str, tuple[Any, Sequence[str]]] = {}
        self.streams: dict[str, TextIO] = {}

    def start(self, name: str, columns: Sequence[str]) -> None:
        # An image's file name need not be valid Unicode.
        stream = (self.folder / name).open("w", encoding="utf-8", errors="backslashreplace", newline="")
        self.streams[name] = self.enter_context(stream)
        writer = csv.writer(stream)
        writer.writerow(map(safe_cell, columns))
        self.writers[name] = writer, columns

    def add(self, name: str, rows: Iterable[Row]) -> None:
        """A table that was not started takes its columns from its first row."""
        for row in rows:
            if name not in self.writers:
                self.start(name, list(row))
            writer, columns = self.writers[name]
            writer.writerow([_format_cell(row.get(column)) for column in columns])

    def flush(self) -> None:
        """The main table goes last, so that a row in it has all of its cells."""
        for stream in reversed(self.streams.values()):
            stream.flush()


def _format_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}" if value == value else ""
    if isinstance(value, bool):
        return str(value).lower()
    return safe_cell(value)
