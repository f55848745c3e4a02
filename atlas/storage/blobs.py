"""Stores files under the hash of their content, by default in the home's folder."""

import io
import os
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from atlas.files.local import hash_stream
from atlas.models import Blob


def claim_blobs(checksums: Collection[str]) -> dict[str, Blob]:
    """The blobs with these hashes, now safe from pruning for a week. Look for their files only afterwards."""
    blobs = Blob.objects.in_bulk(checksums)
    for sha256, blob in list(blobs.items()):
        if blob.unnamed_since and not Blob.objects.filter(pk=sha256).update(unnamed_since=None):
            del blobs[sha256]
        blob.unnamed_since = None
    return blobs


def store_stream(stream: BinaryIO, *, extension: str, sha256: str = "") -> Blob:
    """Call this outside a transaction, so that a slow disk holds no database lock."""
    sha256 = sha256 or hash_stream(stream)
    blob = claim_blobs([sha256]).get(sha256) or Blob(sha256, stream.seek(0, io.SEEK_END), extension)
    if not default_storage.exists(blob.storage_name):
        stream.seek(0)
        default_storage.save(blob.storage_name, File(stream, blob.storage_name))
    Blob.objects.bulk_create([blob], ignore_conflicts=True)
    return blob


def store_bytes(data: bytes, *, extension: str) -> Blob:
    return store_stream(io.BytesIO(data), extension=extension)


class AtomicFileStorage(FileSystemStorage):
    """Writes to a temporary file and renames it, so that an interrupted write leaves no partial file."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # Names are content hashes: a second write holds the same bytes.

    def listing(self, folder: str) -> Iterator[tuple[float, int, str]]:
        """The time of writing, size and name of each complete file under a folder."""
        for path in Path(self.path(folder)).rglob("[!.]*"):
            if path.is_file():
                status = path.stat()
                yield status.st_mtime, status.st_size, path.relative_to(self.location).as_posix()

    def _save(self, name: str, content: File) -> str:
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as stream:
                stream.writelines(content.chunks())
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        return name
