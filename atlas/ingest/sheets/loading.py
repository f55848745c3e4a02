"""Loads a sample sheet with its images. A row is stored whole or not at all, and stops no other."""

import hashlib
import math
import time
from typing import Any

from django.db import transaction

from atlas.analysis.queue import queue_analysis
from atlas.catalog.cohorts import ensure_cohort
from atlas.catalog.genes import create_own_protein
from atlas.errors import InputError
from atlas.files.sheets.sheet import Sheet, SheetRow
from atlas.files.sheets.sources import FileSource
from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Changes, Outcome
from atlas.ingest.corrections import differences
from atlas.ingest.hpa.antibodies import annotation_content
from atlas.ingest.sheets.rows import RowChecker, RowFacts, RowFiles, check_files
from atlas.models import (
    Annotation,
    Antibody,
    Batch,
    Field,
    FieldFile,
    Patient,
    Priority,
    Target,
    Tissue,
    TissueImage,
)
from atlas.models.images import about
from atlas.work.progress import Progress, no_progress
from atlas.work.wake import ANALYSES, wake
from imaging.errors import ImageError
from imaging.fluorescence.grouping import split_channel

SETTINGS = {
    TissueImage: ("pixel_size", "histology", "region_id"),
    Field: ("pixel_size", "cell_line", "channels", "cell_mask_id"),
}


def image_key(row: SheetRow, facts: RowFacts, files: RowFiles) -> str:
    """What makes two rows of one antibody the same image.

    A field is its pixels. A core is its file, so that a later sheet can correct its patient.
    """
    if facts.patient:
        parts = [fold(row.name), files.images[0].sha256]
    else:
        parts = sorted(f"{fold(split_channel(file.path.name)[1])}:{file.sha256}" for file in files.images)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@transaction.atomic
def store_row(writer: BatchWriter, row: SheetRow, facts: RowFacts, files: RowFiles, *, priority: int) -> None:
    """Also queues the image for analysis, and records the row's outcome."""
    antibody = _register_antibody(writer, facts)
    identity = {
        "antibody": antibody,
        "key": image_key(row, facts, files),
        "name": " ".join(row.name.split())[-500:],
    }
    given: dict[str, Any] = dict(facts.details)
    if "pixel_size" in row.cells:
        given["pixel_size"] = row.pixel_size
    image: Field | TissueImage
    if facts.patient:
        image, changes = _store_core(writer, identity, given, facts, files)
    else:
        image, changes = _store_field(writer, identity, given, files)
    queue_analysis(image, priority=priority)
    if changes.added and image.batch.state in (Batch.State.FAILED, Batch.State.WITHDRAWN):
        blank = type(image)()  # What that batch said of the image does not come back with it.
        given = {name: getattr(blank, name) for name in SETTINGS[type(image)]} | given
    corrections = differences(image, given)
    relabelled = facts.labels is not None and _store_labels(writer, image, facts.labels)
    outcome = Outcome.UPDATED if (corrections or relabelled) and not changes.added else changes.outcome
    writer.record(row.name, outcome, row=row.line, image=image, corrections=corrections)


def _register_antibody(writer: BatchWriter, facts: RowFacts) -> Antibody:
    """Locks the antibody, so that two loads of one row take turns."""
    protein = facts.protein or create_own_protein(facts.gene)
    antibody = Antibody.objects.select_for_update().get_or_create(
        cohort=ensure_cohort(facts.cohort),
        key=f"{protein.pk}:{fold(facts.antibody)}",
        defaults={"name": facts.antibody},
    )[0]
    wanted = [Target(protein=protein, antibody=antibody)]
    writer.reconcile(antibody.targets.all(), wanted, key=lambda target: target.protein_id)
    return antibody


def _store_core(
    writer: BatchWriter, identity: dict[str, Any], given: dict[str, Any], facts: RowFacts, files: RowFiles
) -> tuple[TissueImage, Changes]:
    """The stored core, not yet corrected, or a new one. `given` gains the fields that only cores have."""
    antibody, blob_id = identity["antibody"], files.images[0].sha256
    patient = Patient.objects.get_or_create(
        cohort_id=antibody.cohort_id, folded_name=fold(facts.patient), defaults={"name": facts.patient}
    )[0]
    tissue = Tissue.objects.get_or_create(name=facts.tissue, is_cancer=facts.is_cancer)[0]
    given |= {"patient_id": patient.pk, "tissue_id": tissue.pk}
    same_pixels = list(antibody.cores.filter(blob=blob_id))
    stored = [core for core in same_pixels if core.key == identity["key"]] or [
        core for core in same_pixels if (core.patient_id, core.tissue_id) == (patient.pk, tissue.pk)
    ][:1]  # The same file under a new name.
    if files.mask:
        given["region_id"] = files.mask.sha256
    core = TissueImage(**identity, **given, blob_id=blob_id)
    return stored[0] if stored else core, writer.reconcile(stored, [core], key=lambda _: None)


def _store_field(
    writer: BatchWriter, identity: dict[str, Any], given: dict[str, Any], files: RowFiles
) -> tuple[Field, Changes]:
    if files.mask:
        given["cell_mask_id"] = files.mask.sha256
    stored = list(identity["antibody"].fields.filter(key=identity["key"]))
    field = Field(**identity, **given)
    changes = writer.reconcile(stored, [field], key=lambda _: None)
    if stored:
        return stored[0], changes
    FieldFile.objects.bulk_create(
        FieldFile(field=field, name=file.path.name[-255:], blob_id=file.sha256) for file in files.images
    )
    return field, changes


def _store_labels(writer: BatchWriter, image: Field | TissueImage, labels: dict[str, object]) -> bool:
    """Whether they differ from the stored ones."""
    wanted = (
        [Annotation(antibody_id=image.antibody_id, **about(image), **labels)] if any(labels.values()) else []
    )
    return (
        writer.reconcile(image.annotations.all(), wanted, key=annotation_content).outcome != Outcome.UNCHANGED
    )


WAKE_EVERY_SECONDS = 1


def load_sheet(
    writer: BatchWriter,
    sheet: Sheet,
    source: FileSource,
    *,
    has_pixels: bool = True,
    progress: Progress = no_progress,
) -> None:
    """Without `has_pixels`, which only a dry run may ask for, the source need only know its files' names."""
    sheet.require_columns()
    checker, seen = RowChecker(writer, sheet), _SeenImages()
    priority = Priority.of_sheet(len(sheet.table))
    woken_at = -math.inf
    for done, row in enumerate(sheet.rows(source)):
        progress(done / len(sheet.table), f"Loading {sheet.name}")
        try:
            if row.problem:
                raise InputError(row.problem)
            facts = checker.check(row.cells)
            files = check_files(row, source) if has_pixels else None
            seen.add(image_key(row, facts, files) if files else row.name, row, facts)
        except (InputError, ImageError) as error:
            writer.record(row.name, Outcome.FAILED, str(error), row=row.line)
            continue
        if writer.dry_run or files is None:
            writer.record(row.name, Outcome.VALID, row=row.line)
            continue
        files.store(source)
        store_row(writer, row, facts, files, priority=priority)
        if time.monotonic() > woken_at + WAKE_EVERY_SECONDS:
            wake(ANALYSES)
            woken_at = time.monotonic()
    if not writer.dry_run:
        wake(ANALYSES)


class _SeenImages:
    """Refuses a row that contradicts an earlier row about the same image."""

    def __init__(self) -> None:
        self._first: dict[tuple[object, ...], tuple[SheetRow, str]] = {}

    def add(self, key: str, row: SheetRow, facts: RowFacts) -> None:
        antibody = (fold(facts.cohort), facts.protein or fold(facts.gene), fold(facts.antibody))
        origin = (
            f"patient {facts.patient}, {'cancer' if facts.is_cancer else 'normal'}, {facts.tissue}"
            if facts.patient
            else f"cell line {facts.details.get('cell_line') or 'unknown'}"
        )
        if histology := facts.details.get("histology"):
            origin += f", {histology}"
        first, first_origin = self._first.setdefault((*antibody, key), (row, origin))
        if fold(origin) != fold(first_origin):
            raise InputError(f"line {first.line} gives the same image as {first_origin}")
        if row.settings != first.settings:
            raise InputError(f"line {first.line} gives the same image another mask, pixel size or channels")
