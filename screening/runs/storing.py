"""Keeps a run's files and results. The run appears once all of it is there."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from atlas.storage.blobs import store_bytes, store_stream
from atlas.storage.bulk import insert_plain
from screening.models import Result, ScreenRun
from screening.report.context import ReportContext
from screening.report.outputs import records, rounded, write_outputs
from screening.runs.comparison import summarise_changes
from screening.runs.packing import INPUTS, PATIENTS, Packed, Span, pack_by_gene
from screening.statistics.screen import ScreenOutcome

ROWS_PER_TRANSACTION = 1000
_COLUMNS = (
    *("gene", "name", "antibody", "rank", "call", "p_value", "q_value"),
    *("expression_effect", "location_effect", "normal_patients", "cancer_patients"),
)


def store_run(
    run: ScreenRun,
    outcome: ScreenOutcome,
    inputs: pd.DataFrame,
    packed_inputs: Packed,
    context: ReportContext,
) -> None:
    run.files = {}
    with tempfile.TemporaryDirectory() as folder:
        write_outputs(outcome, inputs, context, Path(folder))
        for path in sorted(Path(folder).iterdir()):
            with path.open("rb") as stream:
                run.files[path.name] = store_stream(stream, extension=path.suffix[1:]).pk
        patients = pack_by_gene(Path(folder, "patients.csv").read_bytes(), outcome.patients["gene"])
    packed = {INPUTS: packed_inputs, PATIENTS: patients}
    run.files |= {name: store_bytes(file.data, extension="csv.gz").pk for name, file in packed.items()}
    run.calls = outcome.results["call"].value_counts().to_dict()
    previous = run.screen.runs.finished().order_by("pk").last()
    run.save()

    proteins = dict(inputs[["gene", "protein_id"]].drop_duplicates().to_numpy().tolist())
    spans = {
        gene: {name: found[gene] for name, (_, found) in packed.items() if gene in found} for gene in proteins
    }
    for table in map(rounded, (outcome.results, outcome.antibodies)):
        for start in range(0, len(table), ROWS_PER_TRANSACTION):
            insert_plain(_results(run, table.iloc[start : start + ROWS_PER_TRANSACTION], proteins, spans))
    run.changes = summarise_changes(previous, run) if previous else {}
    run.complete = True
    run.save(update_fields=["changes", "complete"])


def export_run(run: ScreenRun, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in run.file_names():
        with run.file(name).open() as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)


def _results(
    run: ScreenRun, table: pd.DataFrame, proteins: Mapping[str, int], spans: Mapping[str, Mapping[str, Span]]
) -> Iterator[Result]:
    for details in records(table):
        row = {column: details.pop(column) for column in _COLUMNS if column in details}
        yield Result(
            run=run,
            protein_id=proteins[row["gene"]],
            per_antibody="antibody" in row,
            details=details,
            spans=spans[row["gene"]],
            **row,
        )
