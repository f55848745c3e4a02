"""Loads a sample sheet with its images. Each row is one transaction, and a bad row stops no other."""

import hashlib
import math
import time
from collections.abc import Hashable
from typing import Any

from django.db import transaction

from atlas.analysis.queue import queue_analysis
from atlas.catalog.cohorts import ensure_cohort
from atlas.catalog.genes import create_own_protein
from atlas.errors import InputError
from atlas.files.sheets.sheet import Sheet, SheetRow
from atlas.files.sheets.sources import FileSource
from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Outcome, needed_corrections
from atlas.ingest.hpa.genes import annotation_content
from atlas.ingest.reconcile import Changes
from atlas.ingest.sheets.rows import RowChecker, RowFiles, RowValues, check_files
from atlas.models import Annotation, Antibody, Batch, Patient, Priority, Target, Tissue
from atlas.models.images import AnyImage, Field, FieldFile, TissueImage
from atlas.models.kinds import CORE, about
from atlas.work.progress import Progress, no_progress
from atlas.work.queues import ANALYSES, wake
from imaging.errors import ImageError
from imaging.fluorescence.grouping import split_channel
from imaging.tissue.options import AUTO

WAKE_EVERY_SECONDS = 1
SEVERAL_COMPARTMENTS = "Antibodies that are given several compartments, which a screen cannot compare"


def load_sheet(
    writer: BatchWriter,
    sheet: Sheet,
    source: FileSource,
    *,
    has_pixels: bool = True,
    progress: Progress = no_progress,
) -> None:
    """Checks and stores each row. A dry run may unset `has_pixels`, and then needs only the files' names."""
    sheet.require_columns()
    checker = RowChecker(writer, sheet)
    seen: dict[Any, tuple[SheetRow, str]] = {}
    compartments: dict[Hashable, str] = {}
    priority = Priority.of_sheet(len(sheet.table))
    woken_at = -math.inf
    for done, row in enumerate(sheet.rows(source)):
        progress(done / len(sheet.table), f"Loading {sheet.name}")
        try:
            if row.problem:
                raise InputError(row.problem)
            values = checker.check(row.cells)
            files = check_files(row, source) if has_pixels else None
            _check_repeat(seen, image_key(row, values, files) if files else row.name, row, values)
        except (InputError, ImageError) as error:
            writer.record(row.name, Outcome.FAILED, str(error), row=row.line)
            continue
        compartment = row.scoring.get("compartment", AUTO)
        if compartment != AUTO and compartments.setdefault(_antibody_key(values), compartment) != compartment:
            writer.note(SEVERAL_COMPARTMENTS, f"{values.gene} {values.antibody}")
        if writer.dry_run or files is None:
            writer.record(row.name, Outcome.VALID, row=row.line)
            continue
        files.store(source)
        store_row(writer, row, values, files, priority=priority)
        if time.monotonic() > woken_at + WAKE_EVERY_SECONDS:
            wake(ANALYSES)
            woken_at = time.monotonic()
    if not writer.dry_run:
        wake(ANALYSES)


def _antibody_key(values: RowValues) -> Hashable:
    return fold(values.cohort), values.protein or fold(values.gene), fold(values.antibody)


def _check_repeat(seen: dict[Any, Any], key: str, row: SheetRow, values: RowValues) -> None:
    """Refuses a row that contradicts an earlier row about the same image."""
    origin = (
        f"patient {values.patient}, {'cancer' if values.is_cancer else 'normal'}, {values.tissue}"
        if values.kind is CORE
        else f"cell line {values.details.get('cell_line') or 'unknown'}"
    )
    if histology := values.details.get("histology"):
        origin += f", {histology}"
    first, first_origin = seen.setdefault((_antibody_key(values), key), (row, origin))
    if fold(origin) != fold(first_origin):
        raise InputError(f"line {first.line} gives the same image as {first_origin}")
    if row.scoring != first.scoring:
        raise InputError(f"line {first.line} gives the same image another compartment or target")
    if row.settings != first.settings:
        raise InputError(f"line {first.line} gives the same image another mask, pixel size or channels")


def image_key(row: SheetRow, values: RowValues, files: RowFiles) -> str:
    """Identifies an image among its antibody's.

    A field is identified by its channels' files. A core is identified by its name and file, and not by its
    patient, which a later sheet may correct.
    """
    if values.kind is CORE:
        parts = [fold(row.name), files.images[0].sha256]
    else:
        parts = sorted(f"{fold(split_channel(file.path.name)[1])}:{file.sha256}" for file in files.images)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@transaction.atomic
def store_row(
    writer: BatchWriter, row: SheetRow, values: RowValues, files: RowFiles, *, priority: int
) -> None:
    """Stores the image and its labels, queues its analysis, and records the row's outcome."""
    antibody = _register_antibody(writer, values)
    name = " ".join(row.name.split())[-500:]
    identity = {"antibody": antibody, "key": image_key(row, values, files), "name": name}
    given: dict[str, Any] = dict(values.details)
    if "pixel_size" in row.cells:
        given["pixel_size"] = row.pixel_size
    if values.kind is CORE:
        for column in row.cells.keys() & {"compartment", "target"}:
            chosen = row.scoring.get(column, "")
            given[column] = "" if chosen == AUTO else chosen
    if files.mask:
        given[values.kind.mask_column] = files.mask.sha256
    image: AnyImage
    if values.kind is CORE:
        image, changes = _store_core(writer, identity, given, values, files)
    else:
        image, changes = _store_field(writer, identity, given, files)
    queue_analysis(image, priority=priority)
    if changes.added and image.batch.state in (Batch.State.FAILED, Batch.State.WITHDRAWN):
        blank = type(image)()  # The settings from that batch are not restored with the image.
        given = {column: getattr(blank, column) for column in values.kind.sheet_columns} | given
    corrections = needed_corrections(image, given)
    relabelled = False
    if values.labels is not None:
        label = Annotation(antibody_id=image.antibody_id, **about(image), **values.labels)
        wanted = [label] if any(values.labels.values()) else []
        relabelled = writer.reconcile(image.annotations.all(), wanted, key=annotation_content) != Changes()
    outcome = Outcome.UPDATED if (corrections or relabelled) and not changes.added else changes.outcome
    writer.record(row.name, outcome, row=row.line, image=image, corrections=corrections)


def _register_antibody(writer: BatchWriter, values: RowValues) -> Antibody:
    """Locks the antibody, so that two loads of one row take turns."""
    protein = values.protein or create_own_protein(values.gene)
    antibody = Antibody.objects.select_for_update().get_or_create(
        cohort=ensure_cohort(values.cohort),
        key=f"{protein.pk}:{fold(values.antibody)}",
        defaults={"name": values.antibody},
    )[0]
    wanted = [Target(protein=protein, antibody=antibody)]
    writer.reconcile(antibody.targets.all(), wanted, key=lambda target: target.protein_id)
    return antibody


def _store_core(
    writer: BatchWriter, identity: dict[str, Any], given: dict[str, Any], values: RowValues, files: RowFiles
) -> tuple[TissueImage, Changes]:
    """The stored core, not yet corrected, or a new one. Adds the patient and the tissue to `given`."""
    antibody, blob_id = identity["antibody"], files.images[0].sha256
    patient = Patient.objects.get_or_create(
        cohort_id=antibody.cohort_id, folded_name=fold(values.patient), defaults={"name": values.patient}
    )[0]
    tissue = Tissue.objects.get_or_create(name=values.tissue, is_cancer=values.is_cancer)[0]
    given |= {"patient_id": patient.pk, "tissue_id": tissue.pk}
    same_pixels = list(antibody.cores.filter(blob=blob_id))
    stored = [core for core in same_pixels if core.key == identity["key"]] or [
        core for core in same_pixels if (core.patient_id, core.tissue_id) == (patient.pk, tissue.pk)
    ][:1]  # The same file under a new name.
    core = TissueImage(**identity, **given, blob_id=blob_id)
    return stored[0] if stored else core, writer.reconcile(stored, [core], key=lambda _: None)


def _store_field(
    writer: BatchWriter, identity: dict[str, Any], given: dict[str, Any], files: RowFiles
) -> tuple[Field, Changes]:
    stored = list(identity["antibody"].fields.filter(key=identity["key"]))
    field = Field(**identity, **given)
    changes = writer.reconcile(stored, [field], key=lambda _: None)
    if stored:
        return stored[0], changes
    FieldFile.objects.bulk_create(
        FieldFile(field=field, name=file.path.name[-255:], blob_id=file.sha256) for file in files.images
    )
    return field, changes
