"""Stores one checked row of a sheet, whole or not at all."""

import hashlib
from typing import Any

from django.db import transaction

from atlas.analysis.queue import queue_analysis
from atlas.cohorts import ensure_cohort
from atlas.genes import create_own_protein
from atlas.ingest.batches import BatchWriter, Outcome
from atlas.ingest.corrections import differences
from atlas.ingest.reconciling import Changes
from atlas.ingest.sheet_files import RowFiles
from atlas.ingest.sheet_rows import RowFacts
from atlas.ingest.xml_antibodies import annotation_content
from atlas.models import Annotation, Antibody, Batch, Field, FieldFile, Patient, Target, Tissue, TissueImage
from atlas.models.images import about
from atlas.sheets.sheet import SheetRow
from atlas.vocabulary import fold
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
