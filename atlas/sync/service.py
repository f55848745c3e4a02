"""Runs a sync: first the tables, then each gene's XML, then its images. Also its dry run."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from statistics import fmean
from typing import Any

from django.db import transaction
from django.utils import timezone

from atlas.catalog.genes import add_synonyms
from atlas.catalog.vocabulary import release_rank
from atlas.errors import AtlasUnavailableError, InputError
from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Outcome, settle_batches
from atlas.ingest.files import load_atlas_file
from atlas.ingest.hpa.genes import load_entry
from atlas.models import AtlasEntry, AtlasFile, Batch, Cohort, Job, Protein, User
from atlas.models.kinds import CORE, FIELD, KINDS, ImageKind, kind_of
from atlas.sync.client import AtlasClient, FetchError, atlas_client
from atlas.sync.images import Fetched, ImageKey, ImageSelection, fetch_images, field_size, file_size
from atlas.sync.metadata import TABLES, FetchedEntry, fetch_genes, fetch_table, find_release
from atlas.sync.request import SyncOutcome, SyncRequest
from atlas.work.attempts import NotYetError
from atlas.work.progress import Progress, no_progress, part_of

GENES_AT_ONCE = 100
NAMED_GENES = 5
MAX_JOB_WAIT = timedelta(days=3)
# How many images' sizes are requested.
SAMPLED_CORES, SAMPLED_FIELDS = 8, 2
# Assumed if the server states no sizes.
TYPICAL_CORE_BYTES, TYPICAL_FIELD_BYTES, TYPICAL_TABLE_BYTES = 850_000, 650_000, 3_000_000


def run_sync(
    request: SyncRequest, *, user: User | None = None, progress: Progress = no_progress
) -> SyncOutcome:
    """Fetches what is missing, and queues its analysis. Raises AtlasUnavailableError if it cannot go on."""
    request, outcome = request.checked(), SyncOutcome()
    settle_batches()
    # Shares of the progress bar.
    tables_end = 0.0 if not request.tables else 0.2 if request.genes else 1.0
    genes_end = 1.0 if request.images == "none" else tables_end + 0.15
    with atlas_client() as client:
        if request.tables:
            _sync_tables(client, request, outcome, user, part_of(progress, 0, tables_end))
        if request.genes:
            more = len(request.genes) - NAMED_GENES
            names = ", ".join(request.genes[:NAMED_GENES]) + (f" and {more:,} more" if more > 0 else "")
            writer = BatchWriter.start(Batch.Kind.SYNC, f"Sync of {names}", user=user)
            try:
                with writer.loading():
                    genes = _sync_genes(client, request, writer, part_of(progress, tables_end, genes_end))
                    outcome.genes = len(genes)
                    _sync_images(request, genes, writer, outcome, part_of(progress, genes_end, 1))
            finally:
                _finish_batch(writer, outcome)
    return outcome


def sync_job(job: Job, progress: Progress) -> dict[str, Any]:
    try:
        return asdict(run_sync(SyncRequest(**job.arguments), user=job.created_by, progress=progress))
    except AtlasUnavailableError as error:
        if error.seconds and timezone.now() < job.created_at + MAX_JOB_WAIT:
            raise NotYetError(str(error), seconds=error.seconds) from error
        raise


def _sync_tables(
    client: AtlasClient, request: SyncRequest, outcome: SyncOutcome, user: User | None, progress: Progress
) -> None:
    try:
        roots, release = find_release(client, request)
    except FetchError as error:
        outcome.problems.append(f"The tables: {error}")
        return
    if not release:
        outcome.notes.append(
            "The tables' release is unknown, so they rank as the oldest. Name it to change that"
        )
    for done, table in enumerate(TABLES):
        progress(done / len(TABLES), f"Fetching the {table.name}")
        try:
            download = fetch_table(client, table, roots, release)
        except FetchError as error:
            outcome.problems.append(f"The {table.name}: {error}")
            continue
        if download:
            writer = BatchWriter.start(Batch.Kind.ATLAS_TABLE, f"Sync of the {table.name}", user=user)
            name = download.url.rpartition("/")[2]
            try:
                with writer.loading():
                    load_atlas_file(writer, io.BytesIO(download.data or b""), name=name, release=release)
            except InputError as error:
                writer.record(name, Outcome.FAILED, str(error))
            _finish_batch(writer, outcome)
            if not writer.counts[Outcome.FAILED]:
                download.remember(release)
                outcome.tables += 1
            outcome.bytes += len(download.data or b"")


def _sync_genes(
    client: AtlasClient, request: SyncRequest, writer: BatchWriter, progress: Progress
) -> list[str]:
    """Loads each gene's XML, and returns the Ensembl ids of the genes that are now up to date."""

    def on_failure(gene: str, reason: str) -> None:
        writer.record(gene, Outcome.FAILED, reason)

    synced = []
    for gene, ensembl_id, fetched in fetch_genes(client, request, on_failure=on_failure, progress=progress):
        with transaction.atomic():
            if fetched.entry is None:
                writer.record(gene, Outcome.UNCHANGED)
            else:
                load_entry(writer, fetched.entry, release=fetched.release, name=gene)
            if writer.items[-1].outcome == Outcome.FAILED:
                continue
            fetched.download.remember(fetched.release)
            protein = Protein.objects.select_related("atlas_entry").get(ensembl_id=ensembl_id)
            if fold(gene) != protein.folded_name:  # A watch list finds it by the name that was asked for.
                add_synonyms(protein, [gene[:100]])
        if release_rank(fetched.release) < release_rank(protein.atlas_entry.release):
            writer.note(
                f"Kept as they are, since their release is newer than {fetched.release}", protein.name
            )
        synced.append(ensembl_id)
    return synced


def _sync_images(
    request: SyncRequest, genes: list[str], writer: BatchWriter, outcome: SyncOutcome, progress: Progress
) -> None:
    selection, fetched = ImageSelection(request), Fetched()
    try:
        for start in range(0, len(genes), GENES_AT_ONCE):
            end = min(start + GENES_AT_ONCE, len(genes))
            images = selection.stored(genes[start:end])
            outcome.already_stored += sum(image.analysis_id is not None for image in images)
            fetch_images(
                images, progress=part_of(progress, start / len(genes), end / len(genes)), into=fetched
            )
    finally:
        outcome.cores, outcome.fields = fetched.cores, fetched.fields
        outcome.bytes += fetched.bytes
        if fetched.bytes:
            writer.record("Images", Outcome.ADDED, f"{fetched.cores:,} cores and {fetched.fields:,} fields")
        for image, reason in fetched.failed:
            writer.record(f"{image.antibody} {image.name}", Outcome.FAILED, reason, image=image)


def _finish_batch(writer: BatchWriter, outcome: SyncOutcome) -> None:
    """Finishes the batch, and adds its notes and failures to the outcome. One with no news is deleted."""
    writer.finish()
    if all(item.outcome == Outcome.UNCHANGED for item in writer.items):
        writer.delete_if_unchanged()
    else:
        outcome.batches.append(writer.batch.pk)
    outcome.notes += writer.batch.notes
    outcome.problems += [
        f"{item.name}{f', line {item.row}' if item.row else ''}: {item.reason}"
        for item in writer.items
        if item.outcome == Outcome.FAILED
    ]


def plan_sync(request: SyncRequest, *, progress: Progress = no_progress) -> SyncOutcome:
    """What `run_sync` would fetch. It reads the genes' XML, requests a few sizes, and stores nothing."""
    request = request.checked()
    outcome, selection = SyncOutcome(), ImageSelection(request)
    seen: set[str] = set()
    missing: Counter[ImageKind] = Counter()
    examples: dict[ImageKind, list[str]] = defaultdict(list)

    def on_failure(name: str, reason: str) -> None:
        outcome.problems.append(f"{name}: {reason}")

    with atlas_client() as client:
        if request.tables:
            try:
                roots, release = find_release(client, request)
                for urls in (table.urls(roots, release) for table in TABLES):
                    if not AtlasFile.objects.filter(url__in=urls, release=release).exists():
                        outcome.tables += 1
                        outcome.bytes += client.size(urls) or TYPICAL_TABLE_BYTES
            except FetchError as error:
                on_failure("The tables", str(error))
        for _, ensembl_id, fetched in fetch_genes(client, request, on_failure=on_failure, progress=progress):
            outcome.genes += 1
            listed = _listed(selection, ensembl_id, fetched)
            listed = {image: url for image, url in listed.items() if image.antibody not in seen}
            antibodies = {image.antibody for image in listed}
            seen |= antibodies
            wanted = listed.keys() - _fetched(antibodies)
            outcome.already_stored += len(listed) - len(wanted)
            for kind in KINDS:
                urls = sorted(listed[image] for image in wanted if image.kind is kind)
                missing[kind] += len(urls)
                examples[kind] += _sample(urls, SAMPLED_CORES)
        outcome.cores, outcome.fields = missing[CORE], missing[FIELD]
        core_sizes = [file_size(client, url) for url in _sample(examples[CORE], SAMPLED_CORES)]
        field_sizes = [field_size(client, url) for url in _sample(examples[FIELD], SAMPLED_FIELDS)]
    outcome.bytes += round(outcome.cores * _mean(core_sizes, TYPICAL_CORE_BYTES))
    outcome.bytes += round(outcome.fields * _mean(field_sizes, TYPICAL_FIELD_BYTES))
    return outcome


def _listed(selection: ImageSelection, ensembl_id: str, fetched: FetchedEntry) -> dict[ImageKey, str]:
    """The images that would be current after the sync, with their URLs."""
    loaded = AtlasEntry.objects.filter(protein__ensembl_id=ensembl_id).first()
    is_older = loaded and release_rank(fetched.release) < release_rank(loaded.release)
    if fetched.entry and not fetched.entry.is_bare and not is_older:
        return dict(selection.listed(fetched.entry))
    return {
        ImageKey(kind_of(image), image.antibody.name, image.key): image.url
        for image in selection.stored([ensembl_id])
    }


def _fetched(antibodies: set[str]) -> set[ImageKey]:
    lookup = {"antibody__cohort__name": Cohort.ATLAS_NAME, "antibody__key__in": antibodies}
    return {
        ImageKey(kind, *row)
        for kind in KINDS
        for row in kind.objects.filter(**lookup).exclude(analysis=None).values_list("antibody__name", "key")
    }


def _sample(urls: Sequence[str], count: int) -> Sequence[str]:
    return urls[:: len(urls) // count or 1][:count]


def _mean(sizes: Sequence[int], typical: int) -> float:
    return fmean([size for size in sizes if size] or [typical])
