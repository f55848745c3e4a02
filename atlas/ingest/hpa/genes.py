"""Loads the Atlas's XML. Each gene is one transaction, so a cut-off file leaves only complete genes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO

from django.db import transaction

from atlas.analysis.compartments import settle_compartments
from atlas.analysis.queue import queue_analysis, target_of
from atlas.catalog.cohorts import atlas_cohort
from atlas.catalog.genes import add_synonyms, register_atlas_proteins
from atlas.catalog.vocabulary import parse_release, release_in_name, release_rank
from atlas.errors import InputError
from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Outcome
from atlas.ingest.hpa import summaries, xml
from atlas.ingest.hpa.summaries import register_tissues, summary
from atlas.ingest.hpa.xml import AntibodyEntry, GeneEntry, file_name, image_key
from atlas.ingest.reconcile import Changes
from atlas.models import Annotation, AtlasEntry, Batch, Field, GeneSummary, TissueImage
from atlas.models.catalog import Antibody, Patient, Protein, Target, Tissue
from atlas.storage.database import insert_plain
from imaging.vocabulary import INTENSITIES, LEVELS, QUANTITIES, TISSUE_LOCATIONS

type Tissues = dict[tuple[str, bool], Tissue]


def load_xml(writer: BatchWriter, stream: IO[bytes], *, name: str, release: str = "") -> None:
    recorded = len(writer.items)
    try:
        for entry in xml.read_entries(stream):
            version = release or (parse_release(entry.version) if entry.version else release_in_name(name))
            load_entry(writer, entry, release=version, name=name)
    except xml.NotAtlasXmlError as error:
        writer.record(name, Outcome.SKIPPED, str(error))
    except InputError as error:
        writer.record(name, Outcome.FAILED, str(error))
    if len(writer.items) == recorded:
        writer.record(name, Outcome.FAILED, "the XML holds no entry")


def load_entry(writer: BatchWriter, entry: GeneEntry, *, release: str, name: str) -> None:
    if not entry.ensembl_id:
        writer.record(name, Outcome.SKIPPED, "the entry names no gene: it has no Ensembl identifier")
        return
    if entry.is_bare and AtlasEntry.objects.filter(protein__ensembl_id=entry.ensembl_id).exists():
        writer.record(entry.name, Outcome.FAILED, "the entry is empty, so what was loaded before stays")
        return
    _note_unknown_terms(writer, entry)
    if writer.dry_run:
        writer.record(entry.name, Outcome.VALID)
    else:
        writer.record(entry.name, *_store_entry(writer, entry, release))


@transaction.atomic
def _store_entry(writer: BatchWriter, entry: GeneEntry, release: str) -> tuple[str, str]:
    protein = register_atlas_proteins({entry.ensembl_id: entry.name}, release=release)[entry.ensembl_id]
    add_synonyms(protein, entry.synonyms)
    register_tissues(
        (assay.tissue, assay.is_cancer) for antibody in entry.antibodies for assay in antibody.tissues
    )
    changes = summaries.store_summaries(
        writer, {protein: _summaries(entry)}, kinds=GeneSummary.Kind.values, release=release, from_table=False
    )

    loaded, is_new = AtlasEntry.objects.select_for_update().get_or_create(
        protein=protein, defaults={"release": release}
    )
    if release_rank(release) < release_rank(loaded.release):
        unfinished = Batch.objects.filter(state=Batch.State.LOADING).exclude(pk=writer.batch.pk)
        if protein.summaries.filter(release=loaded.release, from_table=False, batch__in=unfinished).exists():
            reason = f"a load of release {loaded.release} is under way or was interrupted: finish that one"
            return Outcome.FAILED, reason
        return changes.outcome, f"its images and labels stay as in release {loaded.release}, which is newer"
    images, labels = _store_antibodies(writer, protein, entry, release)
    outcome = (changes + images + labels).outcome
    if is_new or release != loaded.release:
        outcome = Outcome.ADDED if is_new else Outcome.UPDATED
        AtlasEntry.objects.filter(pk=loaded.pk).update(release=release)
    if outcome != Outcome.UPDATED:
        return outcome, ""
    counts = f"{images.added} images added, {images.withdrawn} withdrawn; {labels.withdrawn} labels replaced"
    return outcome, counts


def _summaries(entry: GeneEntry) -> list[GeneSummary]:
    """Per antibody, so that triage compares like with like. The gene-level consensus has no cancer arm."""
    rows = []
    if any(entry.locations.values()):
        rows.append(
            summary(GeneSummary.Kind.SUBCELLULAR, entry.locations, reliability=entry.cell_reliability)
        )
    for antibody in entry.antibodies:
        normal: dict[str, dict[str, str]] = defaultdict(dict)
        cancer = {}
        for assay in antibody.tissues:
            if assay.is_cancer:
                levels = [donor.grade.level for donor in assay.donors if donor.grade]
                cancer[assay.tissue] = [levels.count(level) for level in LEVELS]
            else:
                normal[assay.tissue] |= {name: grade.level for name, grade in assay.cell_types.items()}
        for kind, labels in ((GeneSummary.Kind.NORMAL, dict(normal)), (GeneSummary.Kind.CANCER, cancer)):
            if labels:
                rows.append(summary(kind, labels, reliability=entry.reliability, antibody=antibody.name))
    return rows


def _store_antibodies(
    writer: BatchWriter, protein: Protein, entry: GeneEntry, release: str
) -> tuple[Changes, Changes]:
    cohort = atlas_cohort()
    listed = {antibody.name: antibody for antibody in entry.antibodies}
    antibodies = {
        name: Antibody.objects.select_for_update().get_or_create(
            cohort=cohort, key=name, defaults={"name": name}
        )[0]
        for name in sorted(listed)
    }
    targets = Target.objects.filter(protein=protein, antibody__cohort=cohort)
    wanted = [Target(protein=protein, antibody=antibody) for antibody in antibodies.values()]
    labels = writer.reconcile(targets, wanted, key=lambda target: target.antibody_id)

    # An antibody that this gene has lost keeps its images only while another gene lists it.
    still_listed = Target.objects.filter(withdrawn_in=None).values("antibody")
    for antibody in Antibody.objects.filter(pk__in=targets.values("antibody")).exclude(pk__in=still_listed):
        antibodies[antibody.name], listed[antibody.name] = antibody, AntibodyEntry(antibody.name, "", [], [])

    images = Changes()
    for name, antibody in antibodies.items():
        if release_rank(release) >= release_rank(antibody.release):
            image_changes, label_changes = store_antibody(writer, antibody, listed[name])
            images, labels = images + image_changes, labels + label_changes
            antibody.release, antibody.reliability = release, listed[name].reliability[:30]
            antibody.save(update_fields=["release", "reliability"])
    return images, labels


def store_antibody(writer: BatchWriter, antibody: Antibody, entry: AntibodyEntry) -> tuple[Changes, Changes]:
    """Updates an antibody's images and labels to match its XML, and returns the changes to each."""
    tissues = register_tissues((assay.tissue, assay.is_cancer) for assay in entry.tissues)
    patients = _register_patients(antibody, entry)
    images = writer.reconcile(
        antibody.cores.all(),
        _cores(antibody, entry, tissues, patients),
        key=lambda core: core.key,
        update=["url", "patient_id", "tissue_id", "histology"],
        insert=insert_plain,
    )
    if images != Changes():
        _follow_changed_cores(antibody)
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


def _follow_changed_cores(antibody: Antibody) -> None:
    """A corrected tissue or histology can change a core's target, and a withdrawal the compartment."""
    fetched = list(antibody.cores.filter(analysis__isnull=False).select_related("tissue", "analysis"))
    for core in fetched:
        if core.withdrawn_in_id is None and core.analysis and core.analysis.target != target_of(core):
            queue_analysis(core)
    settle_compartments({core.antibody_id for core in fetched})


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


def _fields(antibody: Antibody, entry: AntibodyEntry) -> Iterator[Field]:
    for assay in entry.cell_lines:
        for url in assay.urls:
            key = image_key(url)
            yield Field(antibody_id=antibody.pk, key=key, name=key, url=url[:500], cell_line=assay.cell_line)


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


def annotation_content(row: Annotation) -> tuple[object, ...]:
    """The values that identify a label. A changed label is a new row, and the old one is withdrawn."""
    subject = (row.tissue_id, row.patient_id, row.cell_type, row.cell_line)
    return (*subject, row.level, row.intensity, row.quantity, row.location, *row.locations)


def _note_unknown_terms(writer: BatchWriter, entry: GeneEntry) -> None:
    assays = [assay for antibody in entry.antibodies for assay in antibody.tissues]
    grades = {grade for assay in assays for grade in assay.cell_types.values()}
    grades |= {donor.grade for assay in assays for donor in assay.donors if donor.grade}
    locations = [assay.locations for antibody in entry.antibodies for assay in antibody.cell_lines]
    for grade in grades:
        for term, known in (
            (grade.intensity, INTENSITIES),
            (grade.quantity, QUANTITIES),
            (grade.location, TISSUE_LOCATIONS),
        ):
            if term and term not in known:
                writer.note(summaries.UNKNOWN_TERMS, term)
    summaries.note_unknown_terms(
        writer,
        tissues={(assay.tissue, assay.is_cancer) for assay in assays},
        levels={grade.level for grade in grades},
        locations=set().union(*entry.locations.values(), *locations),
    )
