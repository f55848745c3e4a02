"""An upload from start to end: its files arrive in parts, are checked in a dry run, and load as a batch."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from io import BytesIO
from pathlib import PurePath, PurePosixPath
from typing import Any, BinaryIO

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from atlas.errors import ConflictError, InputError, LimitError
from atlas.files.sheets.sheet import Sheet, read_sheet
from atlas.files.sheets.sources import FileSource
from atlas.files.uploads import limits
from atlas.files.uploads.incoming import Incoming, unpack
from atlas.files.uploads.limits import inner_path
from atlas.files.uploads.manifest import Manifest, without_tables
from atlas.files.uploads.source import PromisedSource, UploadSource
from atlas.ingest.batches import BatchWriter
from atlas.ingest.sheets.loading import load_sheet
from atlas.ingest.sheets.rows import checked_extension
from atlas.models import Batch, Blob, Job, Priority, State, Upload, UploadFile, User
from atlas.storage.blobs import claim_blobs, store_stream
from atlas.storage.database import ROWS_AT_ONCE
from atlas.work.progress import Progress
from atlas.work.queues import queue_job
from imaging.errors import ImageError
from imaging.io.formats import EXTENSIONS

# A longer sheet would hold up the screens that people wait for.
INTERACTIVE_ROWS = 2000
UNUSED_FILES = "Files that no loaded row names"
ABANDONED_AFTER = timedelta(days=30)


def start_upload(manifest: Manifest, *, user: User) -> Upload:
    """Stores the sheet and the files that came with it. More may follow, until it is submitted."""
    with manifest.sheet_file.open() as stream:
        sheet = store_stream(stream, extension="sheet")
    upload = Upload.objects.create(
        sheet=sheet,
        sheet_path=str(manifest.sheet_file.path),
        rows=len(manifest.sheet.table),
        defaults=manifest.defaults,
        created_by=user,
    )
    _record(upload, [_store(file) for file in manifest.files])
    return upload


def add_files(upload: Upload, files: Iterable[Incoming]) -> list[UploadFile]:
    """Stores one part: loose files or ZIPs. A file replaces an earlier one of the same path."""
    _require_open(upload)
    return _record(upload, [_store(file) for file in without_tables(unpack(files))])


def add_known_files(upload: Upload, checksums: Mapping[str, str]) -> list[str]:
    """Given each path's SHA-256, adds the files that are already stored. Returns the paths to send."""
    _require_open(upload)
    paths = {path: str(inner_path(path)) for path in checksums}
    stored = claim_blobs({sha256.lower() for sha256 in checksums.values()})
    # A file that storage has lost is asked for again, which repairs it.
    known = {sha256: blob for sha256, blob in stored.items() if default_storage.exists(blob.storage_name)}
    blobs = {path: known.get(sha256.lower()) for path, sha256 in checksums.items()}
    _record(upload, [UploadFile(path=paths[path], blob=blob) for path, blob in blobs.items() if blob])
    return [path for path, blob in blobs.items() if blob is None]


def _store(file: Incoming) -> UploadFile:
    """A bad file is not stored. Its problem becomes the outcome of the rows that name it."""
    received = UploadFile(path=str(file.path))
    try:
        with _open_within_limit(file) as stream:
            extension = checked_extension(stream, file.path, may_be_outline=True)
            received.blob = store_stream(stream, extension=extension)
    except ImageError as error:
        received.problem = f"{file.path.name}: {error}".replace("\0", "")
    except InputError as error:
        received.problem = str(error)
    return received


def _record(upload: Upload, files: list[UploadFile]) -> list[UploadFile]:
    files = list({file.path: file for file in files}.values())
    for file in files:
        file.upload = upload
    with transaction.atomic():
        _require_open(_lock(upload))
        return UploadFile.objects.bulk_create(
            files,
            batch_size=ROWS_AT_ONCE,
            update_conflicts=True,
            unique_fields=["upload", "path"],
            update_fields=["blob", "problem"],
        )


def _open_within_limit(file: Incoming) -> BinaryIO:
    if file.size > limits.MAX_FILE_BYTES:
        limit = limits.size_text(limits.MAX_FILE_BYTES)
        raise LimitError(f"{file.path.name}: the file is larger than the limit of {limit}")
    return file.open()


def _lock(upload: Upload) -> Upload:
    stored = Upload.objects.select_for_update().filter(pk=upload.pk).first()
    if stored is None:
        raise ConflictError("This upload has been discarded: start a new one")
    return stored


def _require_open(upload: Upload) -> None:
    if upload.batch_id:
        raise ConflictError(f"This upload has been submitted as batch {upload.batch_id}: start a new one")


def check_upload(manifest: Manifest, *, names: Iterable[str] = ()) -> BatchWriter:
    """A dry run of the sheet: alone, against the `names` of files to come, or with the files it came with."""
    sheet, sheet_path = manifest.sheet, manifest.sheet_file.path
    promised = dict.fromkeys(map(inner_path, names), BytesIO)
    sent = {file.path: partial(_open_within_limit, file) for file in manifest.files}
    if promised or sent:
        source: FileSource = UploadSource({**promised, **sent}, sheet, sheet_path)
    else:
        source = PromisedSource(sheet_path)
        if sheet.subject == "position":  # With no files to name them, an array map's rows go by position.
            positions = (sheet.table.get("slide", "") + " " + sheet.table["position"]).str.strip()
            sheet = Sheet(sheet.name, sheet.table.assign(image=positions))
    writer = BatchWriter.start(Batch.Kind.UPLOAD, sheet.name, dry_run=True)
    load_sheet(writer, sheet, source, has_pixels=bool(sent) and promised.keys() <= sent.keys())
    writer.finish()
    return writer


@transaction.atomic
def submit_upload(upload: Upload) -> Batch:
    """The batch to poll. Submitting again gives the same one, and retries it if its job failed."""
    stored = _lock(upload)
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

    def every_percent(share: float, activity: str) -> None:
        if round(share * upload.rows) % (upload.rows // 100 + 1) == 0:
            progress(share, activity)

    if batch.state == Batch.State.LOADING:
        with upload.sheet.open() as stream:
            sheet = read_sheet(stream, name=PurePosixPath(upload.sheet_path).name)
        sheet = sheet.with_defaults(upload.defaults)
        writer, source = BatchWriter(batch), _StoredSource(upload, sheet)
        load_sheet(writer, sheet, source, progress=every_percent)
        for path in source.unused:
            writer.note(UNUSED_FILES, str(path))
        writer.finish()
    upload.files.all().delete()
    return {"batch": batch.pk, "counts": batch.counts}


class _StoredSource(UploadSource):
    """An upload's stored files. `unused` has those that no row has referred to."""

    def __init__(self, upload: Upload, sheet: Sheet) -> None:
        rows = upload.files.values_list("path", "blob", "blob__extension", "problem")
        self.received = {PurePosixPath(path): tuple(stored) for path, *stored in rows.iterator()}
        self.unused = set(self.received)
        files = {path: partial(_open_stored, *stored) for path, stored in self.received.items()}
        super().__init__(files, sheet, PurePosixPath(upload.sheet_path))

    def stored_image(self, path: PurePath) -> tuple[str, str] | None:
        place = self.locate(path)
        self.unused.discard(place)
        sha256, extension, _ = self.received[place]
        # A checksum may refer to any stored file, so one without an image's extension is inspected again.
        return (sha256, extension) if f".{extension}" in EXTENSIONS.values() else None


def _open_stored(sha256: str | None, extension: str, problem: str) -> BinaryIO:
    if sha256 is None:
        raise InputError(problem)
    return Blob(sha256, extension=extension).open()


@transaction.atomic
def discard_upload(upload: Upload) -> None:
    _require_open(_lock(upload))
    upload.delete()


@transaction.atomic
def remove_abandoned_drafts() -> None:
    drafts = Upload.objects.filter(batch=None, created_at__lt=timezone.now() - ABANDONED_AFTER)
    for draft in drafts.select_for_update().order_by("pk"):
        draft.delete()
