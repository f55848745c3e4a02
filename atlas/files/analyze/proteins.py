"""proteins.csv: the fields of a sheet, combined per protein and cell line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from atlas.files.analyze.fields import call_columns
from atlas.files.analyze.items import Row
from atlas.files.columns import PATTERN_COLUMNS
from atlas.files.tables.values import cell_line_key, fold
from imaging.fluorescence.pattern_calls import combine_fields, patterns_that_differ


def protein_rows(fields: Sequence[Row]) -> Iterator[Row]:
    """The rows of fields.csv, combined per protein and cell line."""
    genes: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in fields:
        if row.get("gene") and row["status"] == "ok":
            genes[fold(row["gene"])][cell_line_key(row.get("cell_line", ""))].append(row)
    for cell_lines in genes.values():
        calls = {
            name: combine_fields(
                np.array([[row.get(column, 0) for column in PATTERN_COLUMNS] for row in rows]),
                np.array([row["cells"] for row in rows]),
                [row.get("flags", "") for row in rows],
            )
            for name, rows in cell_lines.items()
        }
        for name, rows in cell_lines.items():
            yield {
                "gene": rows[0]["gene"],
                "cell_line": rows[0].get("cell_line", ""),
                "fields": len(rows),
                "cells": sum(row["cells"] for row in rows),
                "differs_between_cell_lines": ";".join(patterns_that_differ(calls)),
                **call_columns(calls[name]),
            }
