"""Collects an upload's files, in as many parts as the sender likes."""

from collections.abc import Iterable, Mapping
from typing import BinaryIO

from django.core.files.storage import default_storage
from django.db import transaction

from atlas.blobs import claim_blobs, store_stream
from atlas.errors import ConflictError, InputError, LimitError
from atlas.ingest.sheet_files import checked_extension
from atlas.models import Upload, UploadFile, User
from atlas.uploads import limits
from atlas.uploads.incoming import Incoming, unpack
from atlas.uploads.parcel import Parcel, without_tables
from atlas.uploads.paths import inner_path
from imaging.errors import ImageError

ROWS_AT_ONCE = 500


def start_upload(parcel: Parcel, *, user: User) -> Upload:
    """Stores the sheet and the files that came with it. More may follow, until it is submitted."""
    with parcel.sheet_file.open() as stream:
        sheet = store_stream(stream, extension="sheet")
    upload = Upload.objects.create(
        sheet=sheet,
        sheet_path=str(parcel.sheet_file.path),
        rows=len(parcel.sheet.table),
        defaults=parcel.defaults,
        created_by=user,
    )
    _record(upload, [_store(file) for file in parcel.files])
    return upload


def add_files(upload: Upload, files: Iterable[Incoming]) -> list[UploadFile]:
    """Stores one part: loose files or ZIPs. A file replaces an earlier one of the same path."""
    _require_open(upload)
    return _record(upload, [_store(file) for file in without_tables(unpack(files))])


def add_known_files(upload: Upload, checksums: Mapping[str, str]) -> list[str]:
    """Takes the SHA-256 by path, adds the files that are stored already, and returns the paths to send."""
    _require_open(upload)
    paths = {path: str(inner_path(path)) for path in checksums}
    stored = claim_blobs({sha256.lower() for sha256 in checksums.values()})
    # A file that storage has lost is asked for again, which repairs it.
    known = {sha256: blob for sha256, blob in stored.items() if default_storage.exists(blob.storage_name)}
    blobs = {path: known.get(sha256.lower()) for path, sha256 in checksums.items()}
    _record(upload, [UploadFile(path=paths[path], blob=blob) for path, blob in blobs.items() if blob])
    return [path for path, blob in blobs.items() if blob is None]


@transaction.atomic
def discard_upload(upload: Upload) -> None:
    _require_open(lock_upload(upload))
    upload.delete()


def lock_upload(upload: Upload) -> Upload:
    stored = Upload.objects.select_for_update().filter(pk=upload.pk).first()
    if stored is None:
        raise ConflictError("This upload has been discarded: start a new one")
    return stored


def open_within_limit(file: Incoming) -> BinaryIO:
    if file.size > limits.MAX_FILE_BYTES:
        limit = limits.size_text(limits.MAX_FILE_BYTES)
        raise LimitError(f"{file.path.name}: the file is larger than the limit of {limit}")
    return file.open()


def _require_open(upload: Upload) -> None:
    if upload.batch_id:
        raise ConflictError(f"This upload has been submitted as batch {upload.batch_id}: start a new one")


def _store(file: Incoming) -> UploadFile:
    """A bad file is not stored. Its problem becomes the outcome of the rows that name it."""
    received = UploadFile(path=str(file.path))
    try:
        with open_within_limit(file) as stream:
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
        _require_open(lock_upload(upload))
        return UploadFile.objects.bulk_create(
            files,
            batch_size=ROWS_AT_ONCE,
            update_conflicts=True,
            unique_fields=["upload", "path"],
            update_fields=["blob", "problem"],
        )
