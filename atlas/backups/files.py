"""Checks stored files against their hashes, and copies them between stores."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from django.core.files.storage import Storage, default_storage
from django.db import transaction
from django.db.models import QuerySet

from atlas.blobs import hash_stream
from atlas.models import Blob
from atlas.work.progress import Progress
from markerlens.storage import AtomicFileStorage

Faults = dict[Blob, str]


def files_of(home: Path) -> Storage:
    return AtomicFileStorage(location=home / "files")


def fault_of(blob: Blob, storage: Storage) -> str:
    """Empty if the store holds the file whole."""
    try:
        with storage.open(blob.storage_name) as stream:
            return "" if hash_stream(cast(BinaryIO, stream)) == blob.sha256 else "damaged"
    except FileNotFoundError:
        return "missing"


def copy_file(blob: Blob, *, source: Storage, target: Storage) -> str:
    """Copies the file only if it is whole, and else returns its fault."""
    if fault := fault_of(blob, source):
        return fault
    with source.open(blob.storage_name) as stream:
        target.save(blob.storage_name, stream)
    return ""


def copy_files(blobs: QuerySet[Blob], *, source: Storage, target: Storage, progress: Progress) -> Faults:
    """Copies those that the target lacks, and returns the faults of those that could not be."""
    return {
        blob: fault
        for blob in _each(blobs, progress, "Copying files")
        if not target.exists(blob.storage_name) and (fault := copy_file(blob, source=source, target=target))
    }


def verify_files(*, repair_from: Path | None = None, progress: Progress) -> tuple[list[str], int]:
    """A message for each file that is missing or damaged, and the number of others that were repaired."""
    faults, repaired = {}, 0
    for blob in _each(Blob.objects.all(), progress, "Checking files"):
        if (fault := fault_of(blob, default_storage)) and not is_pruned(blob):
            if repair_from and not copy_file(blob, source=files_of(repair_from), target=default_storage):
                repaired += 1
            else:
                faults[blob] = fault
    return in_words(faults), repaired


@transaction.atomic
def is_pruned(blob: Blob) -> bool:
    """Whether it was deleted as unnamed since its row was read. Waits for a deletion that is under way."""
    return blob.unnamed_since is not None and not Blob.objects.select_for_update().filter(pk=blob.pk)


def in_words(faults: Faults) -> list[str]:
    return [f"{blob.storage_name} is {fault}" for blob, fault in faults.items()]


def _each(blobs: QuerySet[Blob], progress: Progress, activity: str) -> Iterator[Blob]:
    """In pages, so that hours of copying hold no query open."""
    total, done, last = blobs.count(), 0, ""
    while page := list(blobs.filter(pk__gt=last).order_by("pk")[:1000]):
        for blob in page:
            progress(min(done / total, 1), activity)
            yield blob
            done += 1
        last = page[-1].pk
