"""Turns a complete upload into a batch, which a worker loads."""

from functools import partial
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from django.db import transaction

from atlas.errors import InputError
from atlas.ingest.batches import BatchWriter
from atlas.ingest.sheets import load_sheet
from atlas.models import Batch, Blob, Job, Priority, State, Upload
from atlas.sheets.sheet import read_sheet
from atlas.uploads.receiving import lock_upload
from atlas.uploads.source import UploadSource
from atlas.work.jobs import Progress, queue_job

# A longer sheet would hold up the screens that people wait for.
INTERACTIVE_ROWS = 2000
UNUSED_FILES = "Files that no loaded row names"


@transaction.atomic
def submit_upload(upload: Upload) -> Batch:
    """The batch to poll. Submitting again gives the same one, and retries it if its job failed."""
    stored = lock_upload(upload)
    if stored.batch is None:
        name = PurePosixPath(stored.sheet_path).name
        stored.batch = BatchWriter.start(Batch.Kind.UPLOAD, name, user=stored.created_by).batch
    if stored.job is None or stored.job.state == State.FAILED:
        priority = Priority.INTERACTIVE if stored.rows <= INTERACTIVE_ROWS else Priority.BULK
        stored.job = queue_job("upload", {"upload": stored.pk}, priority=priority, user=stored.created_by)
    stored.save(update_fields=["batch", "job"])
    upload.batch, upload.job = stored.batch, stored.job
    return stored.batch


def upload_job(job: Job, progress: Progress) -> dict[str, Any]:
    upload = Upload.objects.get(pk=job.arguments["upload"])
    batch = Batch.objects.get(upload=upload)
    if batch.state == Batch.State.LOADING:
        _load(upload, BatchWriter(batch), progress)
    upload.files.all().delete()
    return {"batch": batch.pk, "counts": batch.counts}


def _load(upload: Upload, writer: BatchWriter, progress: Progress) -> None:
    sheet_path = PurePosixPath(upload.sheet_path)
    with upload.sheet.open() as stream:
        sheet = read_sheet(stream, name=sheet_path.name).with_defaults(upload.defaults)
    unused: set[str] = set()

    def open_file(path: str, sha256: str | None, extension: str, problem: str) -> BinaryIO:
        unused.discard(path)
        if sha256 is None:
            raise InputError(problem)
        return Blob(sha256, extension=extension).open()

    files = {}
    for path, *stored in upload.files.values_list("path", "blob", "blob__extension", "problem").iterator():
        unused.add(path)
        files[PurePosixPath(path)] = partial(open_file, path, *stored)
    load_sheet(writer, sheet, UploadSource(files, sheet, sheet_path), progress=progress)
    for path in unused:
        writer.note(UNUSED_FILES, path)
    writer.finish()
