"""The exports by name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from atlas.files.analyze.fields import PROBABILITIES
from atlas.files.tables.writing import csv_text
from atlas.models import Field, TissueImage
from screening.exports import fluorescence, tissue
from screening.exports.selection import PARENTS, Chunk, Selection

DIGITS = 6
PROTEIN_COLUMNS = [
    *PARENTS[:-2],
    *("tissue_id", "tissue", "condition", "patients", "cores", "level_score", "nuclear_share"),
    *("cell_line", "fields", "cells", "patterns", "confidence", "uncertain", *PROBABILITIES),
]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    models: tuple[type[Field | TissueImage], ...]
    rows: Callable[[Chunk], Iterable[pd.DataFrame]]


def _protein_rows(chunk: Chunk) -> Iterator[pd.DataFrame]:
    """A row for each tissue, and one for each cell line."""
    if chunk.cores.exists():
        yield tissue.protein_tissue_rows(chunk)
    yield fluorescence.protein_pattern_rows(chunk)


TABLES = {
    "cells": Table(fluorescence.CELL_COLUMNS, (Field,), fluorescence.cell_rows),
    "fields": Table(fluorescence.FIELD_COLUMNS, (Field,), lambda chunk: [fluorescence.field_rows(chunk)]),
    "cores": Table(tissue.CORE_COLUMNS, (TissueImage,), lambda chunk: [tissue.core_rows(chunk)]),
    "patients": Table(tissue.PATIENT_COLUMNS, (TissueImage,), lambda chunk: [tissue.patient_rows(chunk)]),
    "proteins": Table(PROTEIN_COLUMNS, (Field, TissueImage), _protein_rows),
}


def stream_csv(name: str, selection: Selection) -> Iterator[str]:
    table = TABLES[name]
    header = csv_text(pd.DataFrame(columns=table.columns))
    yield header
    for chunk in selection.chunks(*table.models):
        for rows in table.rows(chunk):
            yield csv_text(rows.reindex(columns=table.columns).round(DIGITS)).removeprefix(header)
