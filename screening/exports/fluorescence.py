"""Rows for fields, for cells, and for a protein in a cell line."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from atlas.analysis.cells import cell_calls
from atlas.analysis.patterns import patterns_by_cell_line
from atlas.files.analyze.fields import PROBABILITIES, call_columns
from atlas.models import Cell, Prediction, Review
from imaging.fluorescence.pattern_calls import by_pattern
from imaging.vocabulary import PATTERNS, pattern_of
from screening.exports.selection import PARENTS, Chunk
from screening.runs.inputs import frame_of

FIELDS_AT_ONCE = 200
_FIELD = [*PARENTS, "cell_line", "batch_id", "field_id", "field"]
FIELD_COLUMNS = [
    *(*_FIELD, "status", "reason", "flags", "cells", "patterns", "confidence", "uncertain", *PROBABILITIES),
    *("pixel_size", "decision", "reviewed_locations", "review_id", "analysis_id", "classifier"),
]
CELL_COLUMNS = [
    *(*_FIELD, "decision", "cell_id", "cell", "x", "y", "area", "on_border", "patterns", *PROBABILITIES)
]


def field_rows(chunk: Chunk) -> pd.DataFrame:
    """`patterns` are the curator's where there is a review. The probabilities are always the classifier's."""
    predictions = frame_of(
        Prediction.objects.filter(analysis__in=chunk.fields.values("analysis"), classifier__active=True),
        analysis_id="analysis",
        classifier="classifier",
        patterns="label",
        confidence="confidence",
        uncertain="uncertain",
        probabilities="probabilities",
    )
    predictions = predictions.join(_spread(predictions["probabilities"].tolist()))
    rows = _fields(chunk).merge(predictions.astype({"classifier": "Int64"}), on="analysis_id", how="left")
    reviewed = [locations or [] for locations in rows["reviewed_locations"].tolist()]
    rows["reviewed_locations"] = [";".join(locations) for locations in reviewed]
    rows["patterns"] = [
        _patterns(locations or predicted.split(";"))
        for locations, predicted in zip(reviewed, rows["patterns"].fillna("").tolist(), strict=True)
    ]
    rows.loc[rows["decision"] == Review.Decision.EXCLUDE, "status"] = "excluded by a curator"
    return rows.astype({"cells": "Int64", "review_id": "Int64"})


def cell_rows(chunk: Chunk) -> Iterator[pd.DataFrame]:
    every_field = _fields(chunk)
    for start in range(0, len(every_field), FIELDS_AT_ONCE):
        fields = every_field.iloc[start : start + FIELDS_AT_ONCE]
        analyses = fields["analysis_id"].tolist()
        cells = frame_of(
            Cell.objects.filter(analysis__in=analyses).order_by("analysis", "label"),
            analysis_id="analysis",
            cell_id="pk",
            cell="label",
            **{column: column for column in ("x", "y", "area", "on_border")},
        )
        calls = list(
            map(cell_calls(analyses), cells["analysis_id"].tolist(), cells["cell"].tolist(), strict=True)
        )
        cells["patterns"] = [_patterns(call.patterns) for call in calls]
        yield fields.merge(cells.join(_spread([call.probabilities for call in calls])), on="analysis_id")


def protein_pattern_rows(chunk: Chunk) -> pd.DataFrame:
    proteins = chunk.parents.drop_duplicates("protein_id")
    found = patterns_by_cell_line(
        proteins["protein_id"].tolist(), cohort_id=int(proteins["cohort_id"].iloc[0]), fields=chunk.fields
    )
    return pd.DataFrame(
        protein
        | {"cell_line": line.cell_line, "fields": line.fields, "cells": line.cells}
        | call_columns(line.call)
        for protein in proteins.to_dict("records")
        for line in found.get(protein["protein_id"], [])
    )


def _fields(chunk: Chunk) -> pd.DataFrame:
    fields = frame_of(
        chunk.fields.order_by("pk"),
        antibody_id="antibody",
        cell_line="cell_line",
        batch_id="batch",
        field_id="pk",
        field="name",
        analysis_id="analysis",
        status="analysis__state",
        reason="analysis__reason",
        flags="analysis__flags",
        cells="analysis__measurements__cells",
        pixel_size="analysis__pixel_size",
        review_id="review",
        decision="review__decision",
        reviewed_locations="review__locations",
    )
    return chunk.parents.merge(fields, on="antibody_id")


def _spread(probabilities: list[Mapping[str, float]]) -> pd.DataFrame:
    """As `analyze` writes them: a classifier's own classes are folded into the ten patterns."""
    folded = pd.DataFrame(list(map(by_pattern, probabilities)), columns=PATTERNS, dtype=float)
    return folded.set_axis(PROBABILITIES, axis=1)


def _patterns(names: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(pattern_of(name) or name for name in names))
