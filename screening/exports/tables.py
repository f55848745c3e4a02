"""The exported tables: a row per cell, field, core, patient or protein."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from atlas.analysis.cells import cell_calls
from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.patterns import patterns_by_cell_line
from atlas.analysis.queue import queue_outdated, require_reanalysed
from atlas.files.analyze.fields import call_columns
from atlas.files.columns import (
    CELL_SCORE_COLUMNS,
    CORE_SCORE_COLUMNS,
    FIELD_CELL_COLUMNS,
    LOCATION_COLUMNS,
    PATTERN_CALL_COLUMNS,
    PATTERN_COLUMNS,
)
from atlas.files.tables.writing import csv_text
from atlas.models import Cell, Prediction, Review
from atlas.models.analysis import EXCLUDED
from atlas.models.kinds import CORE, FIELD, KINDS, ImageKind
from imaging.fluorescence.pattern_calls import by_pattern
from imaging.vocabulary import PATTERNS, pattern_of
from screening.exports.selection import PARENTS, PROTEIN_PARENTS, Chunk, Selection
from screening.runs.inputs import comparable_scores, frame_of
from screening.statistics.cores import usable_cores
from screening.statistics.patients import patient_means

DIGITS = 6
FIELDS_AT_ONCE = 200

_FIELD = [*PARENTS, "cell_line", "batch_id", "field_id", "field"]
FIELD_COLUMNS = [
    *(*_FIELD, "status", "reason", "flags", "cells", *PATTERN_CALL_COLUMNS),
    *("pixel_size", "decision", "reviewed_locations", "review_id", "analysis_id", "classifier"),
]
CELL_COLUMNS = [*_FIELD, "decision", "cell_id", *FIELD_CELL_COLUMNS]
_PATIENT = [*PARENTS, "tissue_id", "tissue", "condition", "patient_id", "patient"]
_PROTEIN_IN_TISSUE = [*PROTEIN_PARENTS, "tissue_id", "tissue", "condition"]
_MEANS = ["level_score", "nuclear_share", *LOCATION_COLUMNS]
CORE_COLUMNS = [
    *(*_PATIENT, "batch_id", "core_id", "image", "status", "reason", "flags", *CORE_SCORE_COLUMNS),
    *("histology", "decision", "review_id", "analysis_id", "classifier"),
    *("target", *CELL_SCORE_COLUMNS, "scorer", "scoring_version"),
]
# Those that come from the scorer's measurements, whatever a classifier or a curator says.
_MEASURED = ["h_score", *(column for column in CELL_SCORE_COLUMNS if column != "compartment")]
PATIENT_COLUMNS = [*_PATIENT, "cores", "core_ids", *_MEANS]
PROTEIN_COLUMNS = [
    *(*_PROTEIN_IN_TISSUE, "patients", "cores", "level_score", "nuclear_share"),
    *("cell_line", "fields", "cells", *PATTERN_CALL_COLUMNS),
]


def field_rows(chunk: Chunk) -> pd.DataFrame:
    """`patterns` are the curator's where there is a review. The probabilities are always the classifier's."""
    analyses = chunk.images(FIELD).values("analysis")
    predictions = frame_of(
        Prediction.objects.filter(analysis__in=analyses, classifier__active=True),
        analysis_id="analysis",
        classifier="classifier",
        patterns="label",
        confidence="confidence",
        uncertain="uncertain",
        probabilities="probabilities",
    )
    predictions = predictions.join(_pattern_columns(predictions["probabilities"].tolist()))
    rows = _fields(chunk).merge(predictions.astype({"classifier": "Int64"}), on="analysis_id", how="left")
    reviewed = [locations or [] for locations in rows["reviewed_locations"].tolist()]
    rows["reviewed_locations"] = [";".join(locations) for locations in reviewed]
    rows["patterns"] = [
        _patterns(locations or predicted.split(";"))
        for locations, predicted in zip(reviewed, rows["patterns"].fillna("").tolist(), strict=True)
    ]
    rows.loc[rows["decision"] == Review.Decision.EXCLUDE, "status"] = EXCLUDED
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
        cells = cells.join(_pattern_columns([call.probabilities for call in calls]))
        yield fields.merge(cells, on="analysis_id")


def _fields(chunk: Chunk) -> pd.DataFrame:
    fields = frame_of(
        chunk.images(FIELD).order_by("pk"),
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


def _pattern_columns(probabilities: list[Mapping[str, float]]) -> pd.DataFrame:
    """As `analyze` writes them: a classifier's own classes are mapped to the ten patterns."""
    folded = pd.DataFrame(list(map(by_pattern, probabilities)), columns=PATTERNS, dtype=float)
    return folded.set_axis(PATTERN_COLUMNS, axis=1)


def _patterns(names: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(pattern_of(name) or name for name in names))


def core_rows(chunk: Chunk) -> pd.DataFrame:
    """The scores are those that a screen reads."""
    cores = comparable_scores(
        chunk.images(CORE),
        active_classifiers(),
        patient_id="patient",
        batch_id="batch",
        histology="histology",
        reason="analysis__reason",
        measurements="analysis__measurements",
    )
    measured = pd.DataFrame(cores.pop("measurements").tolist(), columns=_MEASURED, dtype=float)
    cores = cores.join(measured.astype(dict.fromkeys(("counted_cells", "allred", "membrane_grade"), "Int64")))
    rows = cores.merge(chunk.parents, on="antibody_id")
    return rows.sort_values(["protein_id", "core_id"], ignore_index=True)


def patient_rows(chunk: Chunk) -> pd.DataFrame:
    """Means over the cores that a screen would count."""
    cores = core_rows(chunk)
    require_reanalysed(chunk.images(CORE))  # A version may have been applied since the export began.
    # `patient_means` would pool a patient's tissues, so each tissue's cores get their own patient name.
    cores["group"] = cores.groupby(["protein_id", "antibody_id", "tissue_id", "patient_id"]).ngroup()
    scores = cores.drop(columns="tissue").assign(patient=cores["group"], image=cores["core_id"])
    means = patient_means(usable_cores(scores)[0])
    means = means.assign(group=means["patient"].astype(int), core_ids=means["images"])
    patients = cores.drop_duplicates("group")[["group", *_PATIENT]]
    return patients.merge(means[["group", "cores", "core_ids", *_MEANS]], on="group").sort_values("group")


def protein_tissue_rows(chunk: Chunk) -> pd.DataFrame:
    """Each patient weighs the same, however many cores and antibodies they have."""
    means = dict.fromkeys(_MEANS, "mean")
    patients = patient_rows(chunk).groupby([*_PROTEIN_IN_TISSUE, "patient_id"], as_index=False)
    proteins = patients.agg({"cores": "sum", **means}).groupby(_PROTEIN_IN_TISSUE, as_index=False)
    rows = proteins.agg({"patient_id": "size", "cores": "sum", **means})
    return rows.rename(columns={"patient_id": "patients"})


def protein_pattern_rows(chunk: Chunk) -> pd.DataFrame:
    proteins = chunk.parents.drop_duplicates("protein_id")
    found = patterns_by_cell_line(
        proteins["protein_id"].tolist(),
        cohort_id=int(proteins["cohort_id"].iloc[0]),
        fields=chunk.images(FIELD),
    )
    return pd.DataFrame(
        protein
        | {"cell_line": line.cell_line, "fields": line.fields, "cells": line.cells}
        | call_columns(line.call)
        for protein in proteins.to_dict("records")
        for line in found.get(protein["protein_id"], [])
    )


def protein_rows(chunk: Chunk) -> Iterator[pd.DataFrame]:
    """A row for each tissue, and one for each cell line."""
    if chunk.images(CORE).exists():
        yield protein_tissue_rows(chunk)
    yield protein_pattern_rows(chunk)


@dataclass(frozen=True)
class Table:
    columns: list[str]
    kinds: tuple[ImageKind, ...]
    rows: Callable[[Chunk], Iterable[pd.DataFrame]]
    averages_cores: bool = False


TABLES = {
    "cells": Table(CELL_COLUMNS, (FIELD,), cell_rows),
    "fields": Table(FIELD_COLUMNS, (FIELD,), lambda chunk: [field_rows(chunk)]),
    "cores": Table(CORE_COLUMNS, (CORE,), lambda chunk: [core_rows(chunk)]),
    "patients": Table(PATIENT_COLUMNS, (CORE,), lambda chunk: [patient_rows(chunk)], averages_cores=True),
    "proteins": Table(PROTEIN_COLUMNS, KINDS, protein_rows, averages_cores=True),
}


def stream_csv(name: str, selection: Selection) -> Iterator[str]:
    """While cores are analysed again, their own table lists them without scores, and means are refused."""
    table = TABLES[name]
    if table.averages_cores:
        require_reanalysed(selection.all_cores())
    elif CORE in table.kinds:
        queue_outdated(selection.all_cores())
    return _lines(table, selection)


def _lines(table: Table, selection: Selection) -> Iterator[str]:
    header = csv_text(pd.DataFrame(columns=table.columns))
    yield header
    for chunk in selection.chunks(table.kinds):
        for rows in table.rows(chunk):
            yield csv_text(rows.reindex(columns=table.columns).round(DIGITS)).removeprefix(header)
