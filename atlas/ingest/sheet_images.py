"""Stores one checked row of a sheet, whole or not at all."""

import hashlib
from typing import Any

from django.db import transaction

from atlas.analysis.queue import queue_analysis
from atlas.cohorts import ensure_cohort
from atlas.genes import create_own_protein
from atlas.ingest.batches import BatchWriter, Changes, Outcome
from atlas.ingest.sheet_files import RowFiles
from atlas.ingest.sheet_rows import RowFacts
from atlas.ingest.xml_antibodies import annotation_content
from atlas.models import Annotation, Antibody, Field, FieldFile, Patient, Review, Target, Tissue, TissueImage
from atlas.models.images import about
from atlas.sheets.sheet import SheetRow
from atlas.vocabulary import fold
from imaging.fluorescence.grouping import split_channel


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
    before: Field | TissueImage | None
    if facts.patient:
        image, before, changes = _store_core(writer, identity, given, facts, files)
    else:
        image, before, changes = _store_field(writer, identity, given, files)
    queue_analysis(image, priority=priority)
    relabelled = facts.labels is not None and _store_labels(writer, image, facts.labels)
    outcome = Outcome.UPDATED if relabelled and not changes.added else changes.outcome
    corrections = {
        name: [getattr(before, name), value]
        for name, value in given.items()
        if before and getattr(before, name) != value
    }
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
) -> tuple[TissueImage, TissueImage | None, Changes]:
    """The core as it is now, and as it was. `given` gains the fields that only cores have."""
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
    is_drawn = stored and Review.objects.filter(core=stored[0], decision=Review.Decision.REGION).exists()
    if files.mask and not is_drawn:
        given["region_id"] = files.mask.sha256
    core = TissueImage(**identity, **given, blob_id=blob_id)
    changes = writer.reconcile(stored, [core], key=lambda _: None, update=list(given))
    return (TissueImage.objects.get(pk=core.pk), stored[0], changes) if stored else (core, None, changes)


def _store_field(
    writer: BatchWriter, identity: dict[str, Any], given: dict[str, Any], files: RowFiles
) -> tuple[Field, Field | None, Changes]:
    if files.mask:
        given["cell_mask_id"] = files.mask.sha256
    stored = list(identity["antibody"].fields.filter(key=identity["key"]))
    field = Field(**identity, **given)
    changes = writer.reconcile(stored, [field], key=lambda _: None, update=list(given))
    if stored:
        return Field.objects.get(pk=field.pk), stored[0], changes
    FieldFile.objects.bulk_create(
        FieldFile(field=field, name=file.path.name[-255:], blob_id=file.sha256) for file in files.images
    )
    return field, None, changes


def _store_labels(writer: BatchWriter, image: Field | TissueImage, labels: dict[str, object]) -> bool:
    """Whether they differ from the stored ones."""
    wanted = (
        [Annotation(antibody_id=image.antibody_id, **about(image), **labels)] if any(labels.values()) else []
    )
    return (
        writer.reconcile(image.annotations.all(), wanted, key=annotation_content).outcome != Outcome.UNCHANGED
    )
