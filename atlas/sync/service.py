"""Runs a sync: first the tables, then each gene's XML, then its images."""

import io
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from atlas.catalog.genes import add_synonyms
from atlas.catalog.releases import release_rank
from atlas.errors import InputError
from atlas.files.tables.values import fold
from atlas.ingest.batches import BatchWriter, Outcome, settle_batches
from atlas.ingest.files import load_atlas_file
from atlas.ingest.hpa.genes import load_entry
from atlas.models import Batch, Job, Protein, User
from atlas.sync.client import AtlasClient, FetchError, atlas_client
from atlas.sync.errors import AtlasUnavailableError
from atlas.sync.images import Fetched, ImageSelection, fetch_images
from atlas.sync.metadata import TABLES, fetch_genes, fetch_table, find_release
from atlas.sync.request import SyncOutcome, SyncRequest
from atlas.work.attempts import NotYetError
from atlas.work.progress import Progress, no_progress, part_of

GENES_AT_ONCE = 100
NAMED_GENES = 5
MAX_JOB_WAIT = timedelta(days=3)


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
            writer = BatchWriter.start(Batch.Kind.SYNC, _batch_name(request), user=user)
            try:
                with writer.loading():
                    genes = _sync_genes(client, request, writer, part_of(progress, tables_end, genes_end))
                    outcome.genes = len(genes)
                    _sync_images(
                        ImageSelection(request), genes, writer, outcome, part_of(progress, genes_end, 1)
                    )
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

    def record_failure(gene: str, reason: str) -> None:
        writer.record(gene, Outcome.FAILED, reason)

    synced = []
    for gene, ensembl_id, fetched in fetch_genes(
        client, request, on_failure=record_failure, progress=progress
    ):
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
    selection: ImageSelection, genes: list[str], writer: BatchWriter, outcome: SyncOutcome, progress: Progress
) -> None:
    fetched = Fetched()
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


def _batch_name(request: SyncRequest) -> str:
    more = f" and {len(request.genes) - NAMED_GENES:,} more" if len(request.genes) > NAMED_GENES else ""
    return f"Sync of {', '.join(request.genes[:NAMED_GENES])}{more}"
