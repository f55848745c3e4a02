"""Backup, restore and verification. A backup is laid out as an embedded home: a SQLite file and its files."""

import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from typing import BinaryIO, cast

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.storage import Storage, default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model, QuerySet
from django.utils import timezone

from atlas.errors import InputError
from atlas.files.local import hash_stream
from atlas.models import Batch, Blob, Classifier, Protein, User
from atlas.storage.blobs import AtomicFileStorage
from atlas.work.progress import Progress, no_progress
from imaging.versions import RELEASE

FILE_ALIAS = "file"
ROWS_AT_A_TIME = 200  # A row of features can hold a few hundred kilobytes.
DATABASE_FILE = "markerlens.sqlite3"
MARKER_FILE = "backup.json"

# A message for each file that is missing or damaged.
type Faults = dict[Blob, str]


def back_up(folder: Path, *, progress: Progress = no_progress) -> list[str]:
    """Safe while the server runs. An earlier backup in the folder stays until this one is complete.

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
        _snapshot_database(draft, progress=progress)
        draft.chmod(0o600)  # It holds password and token hashes.
        earlier = _creation_times(folder / DATABASE_FILE)
        if earlier and earlier.isdisjoint(_creation_times(draft)):
            raise InputError(
                f"{folder} is the backup of another installation: name an empty folder, or use `restore`"
            )
        with _migrated_file(draft) as alias:
            Session.objects.using(alias).all().delete()
            blobs = Blob.objects.using(alias).all()
            faults = _copy_files(blobs, source=default_storage, target=_storage_in(folder), progress=progress)
            for blob in list(filter(_is_pruned, faults)):
                del faults[blob]
                blobs.filter(pk=blob.pk).delete()
        draft.replace(folder / DATABASE_FILE)
    marker.write_text(json.dumps({"markerlens": RELEASE, "made": timezone.now().isoformat()}))
    return list(faults.values())


def restore(folder: Path, *, progress: Progress = no_progress) -> list[str]:
    """Fills an empty installation from a backup or an embedded home, which it leaves unchanged.

    Returns a message for each file that the folder lacks or holds damaged.
    """
    if not (folder / DATABASE_FILE).is_file():
        raise InputError(f"{folder} is not a finished backup or a Markerlens home: it has no {DATABASE_FILE}")
    trained = Classifier.objects.filter(built_in=False)
    if trained.exists() or any(model.objects.exists() for model in (User, Batch, Protein)):
        raise InputError("This installation already holds data: restore into a new home or an empty database")
    with tempfile.TemporaryDirectory(dir=settings.HOME) as scratch:
        copy = Path(scratch, DATABASE_FILE)
        _snapshot_file(folder / DATABASE_FILE, copy)
        with _migrated_file(copy) as alias:
            blobs = Blob.objects.using(alias).all()
            faults = _copy_files(blobs, source=_storage_in(folder), target=default_storage, progress=progress)
            _copy_tables(source=alias, target=DEFAULT_DB_ALIAS, progress=progress)
    return list(faults.values())


def verify_files(*, repair_from: Path | None = None, progress: Progress) -> tuple[list[str], int]:
    """A message for each file that is missing or damaged, and the number of others that were repaired."""
    faults, repaired = {}, 0
    for blob in _paged(Blob.objects.all(), progress, "Checking files"):
        if (fault := _fault_of(blob, default_storage)) and not _is_pruned(blob):
            if repair_from and not _copy_file(blob, source=_storage_in(repair_from), target=default_storage):
                repaired += 1
            else:
                faults[blob] = fault
    return list(faults.values()), repaired


def _snapshot_database(target: Path, *, progress: Progress) -> None:
    """A consistent copy of this installation's database, as a SQLite file."""
    live = connections[DEFAULT_DB_ALIAS]
    if live.vendor == "sqlite":
        _snapshot_file(Path(live.settings_dict["NAME"]), target)
        return
    with _migrated_file(target) as alias, transaction.atomic(), live.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        _copy_tables(source=DEFAULT_DB_ALIAS, target=alias, progress=progress)


def _snapshot_file(source: Path, target: Path) -> None:
    """A consistent copy of a SQLite file, which others may be writing to."""
    try:
        with closing(sqlite3.connect(source, timeout=20)) as database:
            database.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.DatabaseError as error:
        raise InputError(f"{source} cannot be copied: {error}") from error


@contextmanager
def _migrated_file(path: Path) -> Iterator[str]:
    """Yields a database alias for a SQLite file, which is created or migrated to this version's schema."""
    described = {DEFAULT_DB_ALIAS: {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[FILE_ALIAS] = connections.configure_settings(described)[DEFAULT_DB_ALIAS]
    try:
        loader = MigrationLoader(connections[FILE_ALIAS])
        if set(loader.applied_migrations) - set(loader.disk_migrations):
            raise InputError("The backup comes from a later version of Markerlens: upgrade first")
        call_command("migrate", database=FILE_ALIAS, verbosity=0, skip_checks=True)
        yield FILE_ALIAS
    finally:
        connections[FILE_ALIAS].close()
        del connections[FILE_ALIAS], connections.settings[FILE_ALIAS]


def _copy_tables(*, source: str, target: str, progress: Progress) -> None:
    """Replaces all rows of the target in one transaction, at whose end the foreign keys are checked."""
    models, database = apps.get_models(include_auto_created=True), connections[target]
    with transaction.atomic(target), database.cursor() as cursor:
        for statement in database.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for done, model in enumerate(models):
            progress(done / len(models), f"Copying {model._meta.verbose_name_plural}")
            _copy_rows(model, source, target)
        for statement in database.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy_rows(model: type[Model], source: str, target: str) -> None:
    """Plain SQL, because saving a model would set its creation time anew."""
    database, fields = connections[target], model._meta.concrete_fields
    quoted = database.ops.quote_name
    columns = ", ".join(quoted(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({marks})"
    rows = model._base_manager.using(source).values_list(*(field.attname for field in fields))
    prepared = (
        [field.get_db_prep_save(value, database) for field, value in zip(fields, row, strict=True)]
        for row in rows.iterator(ROWS_AT_A_TIME)
    )
    with database.cursor() as cursor:
        for chunk in batched(prepared, ROWS_AT_A_TIME, strict=False):
            cursor.executemany(insert, chunk)


def _creation_times(path: Path) -> set[tuple[str]]:
    """When the batches and users were created. These times identify an installation, also once restored."""
    query = "SELECT created_at FROM atlas_batch UNION SELECT date_joined FROM atlas_user"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1&mode=ro", uri=True)) as database:
            return set(database.execute(query))
    except sqlite3.DatabaseError:
        return set()  # It is absent or unreadable, so it holds nothing to protect.


def _copy_files(blobs: QuerySet[Blob], *, source: Storage, target: Storage, progress: Progress) -> Faults:
    """Copies those that the target lacks, and returns the faults of those that could not be."""
    return {
        blob: fault
        for blob in _paged(blobs, progress, "Copying files")
        if not target.exists(blob.storage_name) and (fault := _copy_file(blob, source=source, target=target))
    }


def _copy_file(blob: Blob, *, source: Storage, target: Storage) -> str:
    """Copies the file if it is intact, and otherwise returns its fault."""
    if fault := _fault_of(blob, source):
        return fault
    with source.open(blob.storage_name) as stream:
        target.save(blob.storage_name, stream)
    return ""


def _fault_of(blob: Blob, storage: Storage) -> str:
    """Empty if the file matches its hash."""
    try:
        with storage.open(blob.storage_name) as stream:
            return "" if hash_stream(cast(BinaryIO, stream)) == blob.sha256 else f"{blob} is damaged"
    except FileNotFoundError:
        return f"{blob} is missing"


@transaction.atomic
def _is_pruned(blob: Blob) -> bool:
    """Whether it has been pruned since its row was read. Waits for a deletion that is under way."""
    return blob.unnamed_since is not None and not Blob.objects.select_for_update().filter(pk=blob.pk)


def _storage_in(home: Path) -> Storage:
    return AtomicFileStorage(location=home / "files")


def _paged(blobs: QuerySet[Blob], progress: Progress, activity: str) -> Iterator[Blob]:
    """In pages, so that hours of copying hold no query open."""
    total, done, last = blobs.count(), 0, ""
    while page := list(blobs.filter(pk__gt=last).order_by("pk")[:1000]):
        for blob in page:
            progress(min(done / total, 1), activity)
            yield blob
            done += 1
        last = page[-1].pk
