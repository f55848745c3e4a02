"""Makes a backup, and restores one."""

import json
import tempfile
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS
from django.utils import timezone

from atlas.backups.databases import (
    copy_tables,
    creation_times,
    migrated_file,
    snapshot_database,
    snapshot_file,
)
from atlas.backups.files import copy_files, files_of, in_words, is_pruned
from atlas.errors import InputError
from atlas.models import Batch, Blob, Classifier, Protein, User
from atlas.work.progress import Progress, no_progress
from imaging.versions import RELEASE

DATABASE_FILE = "markerlens.sqlite3"
MARKER_FILE = "backup.json"


def back_up(folder: Path, *, progress: Progress = no_progress) -> list[str]:
    """Safe while the server runs. An earlier backup in the folder stands until this one is whole.

    Returns a message for each stored file that is missing or damaged.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    marker = folder / MARKER_FILE
    is_home = folder.resolve() == settings.HOME or (folder / "migration.lock").exists()
    if is_home or (any(folder.iterdir()) and not marker.exists()):
        raise InputError(f"{folder} is in use for something else: name an empty folder, or an earlier backup")
    marker.touch()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, DATABASE_FILE)
        snapshot_database(draft, progress=progress)
        draft.chmod(0o600)  # It holds password and token hashes.
        earlier = creation_times(folder / DATABASE_FILE)
        if earlier and earlier.isdisjoint(creation_times(draft)):
            raise InputError(
                f"{folder} is the backup of another installation: name an empty folder, or use `restore`"
            )
        with migrated_file(draft) as alias:
            Session.objects.using(alias).all().delete()
            blobs = Blob.objects.using(alias).all()
            faults = copy_files(blobs, source=default_storage, target=files_of(folder), progress=progress)
            for blob in list(filter(is_pruned, faults)):
                del faults[blob]
                blobs.filter(pk=blob.pk).delete()
        draft.replace(folder / DATABASE_FILE)
    marker.write_text(json.dumps({"markerlens": RELEASE, "made": timezone.now().isoformat()}))
    return in_words(faults)


def restore(folder: Path, *, progress: Progress = no_progress) -> list[str]:
    """Fills an empty installation from a backup or an embedded home, and leaves that as it is.

    Returns a message for each file that the folder lacks or holds damaged.
    """
    if not (folder / DATABASE_FILE).is_file():
        raise InputError(f"{folder} is not a finished backup or a Markerlens home: it has no {DATABASE_FILE}")
    trained = Classifier.objects.filter(built_in=False)
    if trained.exists() or any(model.objects.exists() for model in (User, Batch, Protein)):
        raise InputError("This installation already holds data: restore into a new home or an empty database")
    with tempfile.TemporaryDirectory(dir=settings.HOME) as scratch:
        copy = Path(scratch, DATABASE_FILE)
        snapshot_file(folder / DATABASE_FILE, copy)
        with migrated_file(copy) as alias:
            blobs = Blob.objects.using(alias).all()
            faults = copy_files(blobs, source=files_of(folder), target=default_storage, progress=progress)
            copy_tables(source=alias, target=DEFAULT_DB_ALIAS, progress=progress)
    return in_words(faults)
