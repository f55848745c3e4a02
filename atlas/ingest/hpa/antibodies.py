"""Brings one Atlas antibody's images and labels in line with its XML."""

from posixpath import splitext

from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Changes
from atlas.ingest.hpa.summaries import register_tissues
from atlas.ingest.hpa.xml import AntibodyEntry
from atlas.models import Annotation, Antibody, Field, Patient, Tissue, TissueImage
from atlas.storage.bulk import insert_plain

COMPOSITE_SUFFIX = "_blue_red_green"

Tissues = dict[tuple[str, bool], Tissue]


def store_antibody(writer: BatchWriter, antibody: Antibody, entry: AntibodyEntry) -> tuple[Changes, Changes]:
    """Returns the changes to its images and to its labels."""
    tissues = register_tissues((assay.tissue, assay.is_cancer) for assay in entry.tissues)
    patients = _register_patients(antibody, entry)
    images = writer.reconcile(
        antibody.cores.all(),
        _cores(antibody, entry, tissues, patients),
        key=lambda core: core.key,
        update=["url", "patient_id", "tissue_id", "histology"],
        insert=insert_plain,
    )
    images += writer.reconcile(
        antibody.fields.all(),
        _fields(antibody, entry),
        key=lambda field: field.key,
        update=["url", "cell_line"],
    )
    labels = writer.reconcile(
        antibody.annotations.all(),
        _annotations(antibody, entry, tissues, patients),
        key=annotation_content,
        insert=insert_plain,
    )
    return images, labels


def annotation_content(row: Annotation) -> tuple[object, ...]:
    """All that a label says. A changed label is a new row, and the old one is withdrawn."""
    subject = (row.tissue_id, row.patient_id, row.cell_type, row.cell_line)
    return (*subject, row.level, row.intensity, row.quantity, row.location, *row.locations)


def _register_patients(antibody: Antibody, entry: AntibodyEntry) -> dict[str, int]:
    donors = {fold(donor.name): donor for assay in entry.tissues for donor in assay.donors}
    stored = Patient.objects.filter(cohort=antibody.cohort_id, folded_name__in=donors).values_list(
        "folded_name", "pk"
    )
    known = dict(stored)
    new = [
        Patient(cohort_id=antibody.cohort_id, name=donor.name, folded_name=key, sex=donor.sex, age=donor.age)
        for key, donor in donors.items()
        if key not in known
    ]
    Patient.objects.bulk_create(new, ignore_conflicts=True)
    return dict(stored.all()) if new else known


def image_key(url: str) -> str:
    """Hosts change between releases, so an image is known by its antibody and its file's stem."""
    return splitext(file_name(url))[0].removesuffix(COMPOSITE_SUFFIX)


def file_name(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2][:200]


def _cores(
    antibody: Antibody, entry: AntibodyEntry, tissues: Tissues, patients: dict[str, int]
) -> list[TissueImage]:
    return [
        TissueImage(
            antibody_id=antibody.pk,
            key=image_key(url),
            name=file_name(url),
            url=url[:500],
            patient_id=patients[fold(donor.name)],
            tissue_id=tissues[assay.tissue, assay.is_cancer].pk,
            histology=histology,
        )
        for assay in entry.tissues
        for donor in assay.donors
        for url, histology in donor.cores.items()
    ]


def _fields(antibody: Antibody, entry: AntibodyEntry) -> list[Field]:
    return [
        Field(
            antibody_id=antibody.pk,
            key=image_key(url),
            name=image_key(url),
            url=url[:500],
            cell_line=assay.cell_line,
        )
        for assay in entry.cell_lines
        for url in assay.urls
    ]


def _annotations(
    antibody: Antibody, entry: AntibodyEntry, tissues: Tissues, patients: dict[str, int]
) -> list[Annotation]:
    rows = [
        Annotation(antibody_id=antibody.pk, cell_line=assay.cell_line, locations=assay.locations)
        for assay in entry.cell_lines
    ]
    for assay in entry.tissues:
        subject = {"antibody_id": antibody.pk, "tissue_id": tissues[assay.tissue, assay.is_cancer].pk}
        rows += [
            Annotation(**subject, cell_type=name, **vars(grade)) for name, grade in assay.cell_types.items()
        ]
        rows += [
            Annotation(**subject, patient_id=patients[fold(donor.name)], **vars(donor.grade))
            for donor in assay.donors
            if donor.grade
        ]
    return rows
