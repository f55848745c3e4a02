"""Copies every table from one database to another, whichever engine each has."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from atlas.errors import InputError
from atlas.work.progress import Progress

FILE_ALIAS = "file"
ROWS_AT_A_TIME = 200  # A row of features can hold a few hundred kilobytes.


@contextmanager
def migrated_file(path: Path) -> Iterator[str]:
    """The alias of a SQLite file, which is created or brought up to this version's schema."""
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


def snapshot_file(source: Path, target: Path) -> None:
    """One moment of a SQLite file, taken while others may go on writing to it."""
    try:
        with closing(sqlite3.connect(source, timeout=20)) as database:
            database.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.DatabaseError as error:
        raise InputError(f"{source} cannot be copied: {error}") from error


def creation_times(path: Path) -> set[tuple[str]]:
    """Those of the batches and users, which tell installations apart and survive a restore."""
    query = "SELECT created_at FROM atlas_batch UNION SELECT date_joined FROM atlas_user"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1&mode=ro", uri=True)) as database:
            return set(database.execute(query))
    except sqlite3.DatabaseError:
        return set()  # It is absent or unreadable, so it holds nothing to protect.


def snapshot_database(target: Path, *, progress: Progress) -> None:
    """One moment of this installation's database, as a SQLite file."""
    live = connections[DEFAULT_DB_ALIAS]
    if live.vendor == "sqlite":
        snapshot_file(Path(live.settings_dict["NAME"]), target)
        return
    with migrated_file(target) as alias, transaction.atomic(), live.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        copy_tables(source=DEFAULT_DB_ALIAS, target=alias, progress=progress)


def copy_tables(*, source: str, target: str, progress: Progress) -> None:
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
    insert = (
        f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    )
    rows = model._base_manager.using(source).values_list(*(field.attname for field in fields))
    prepared = (
        [field.get_db_prep_save(value, database) for field, value in zip(fields, row, strict=True)]
        for row in rows.iterator(ROWS_AT_A_TIME)
    )
    with database.cursor() as cursor:
        while chunk := list(islice(prepared, ROWS_AT_A_TIME)):
            cursor.executemany(insert, chunk)
