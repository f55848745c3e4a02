"""Turns a complete upload into a batch, which a worker loads."""

from functools import partial
from pathlib import PurePath, PurePosixPath
from typing import Any, BinaryIO

from django.db import transaction

from atlas.errors import InputError
from atlas.ingest.batches import BatchWriter
from atlas.ingest.sheets import load_sheet
from atlas.models import Batch, Blob, Job, Priority, State, Upload
from atlas.sheets.sheet import Sheet, read_sheet
from atlas.uploads.receiving import lock_upload
from atlas.uploads.source import UploadSource
from atlas.work.jobs import queue_job
from atlas.work.progress import Progress
from imaging.reading.formats import EXTENSIONS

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


class _StoredSource(UploadSource):
    """`unused` are the files that no row has asked for."""

    def __init__(self, upload: Upload, sheet: Sheet) -> None:
        rows = upload.files.values_list("path", "blob", "blob__extension", "problem")
        self.received = {PurePosixPath(path): tuple(stored) for path, *stored in rows.iterator()}
        self.unused = set(self.received)
        files = {path: partial(_open, *stored) for path, stored in self.received.items()}
        super().__init__(files, sheet, PurePosixPath(upload.sheet_path))

    def stored_image(self, path: PurePath) -> tuple[str, str] | None:
        place = self.locate(path)
        self.unused.discard(place)
        sha256, extension, _ = self.received[place]
        # A checksum may name any stored file, so one that is no image goes on to be inspected.
        return (sha256, extension) if f".{extension}" in EXTENSIONS.values() else None


def _open(sha256: str | None, extension: str, problem: str) -> BinaryIO:
    if sha256 is None:
        raise InputError(problem)
    return Blob(sha256, extension=extension).open()


def _load(upload: Upload, writer: BatchWriter, progress: Progress) -> None:
    with upload.sheet.open() as stream:
        sheet = read_sheet(stream, name=PurePosixPath(upload.sheet_path).name).with_defaults(upload.defaults)
    source = _StoredSource(upload, sheet)

    def in_percents(share: float, activity: str) -> None:
        if round(share * upload.rows) % (upload.rows // 100 + 1) == 0:
            progress(share, activity)

    load_sheet(writer, sheet, source, progress=in_percents)
    for path in source.unused:
        writer.note(UNUSED_FILES, str(path))
    writer.finish()
