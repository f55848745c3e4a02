"""Migrates the database on first use, and reads and writes many rows at once."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from operator import attrgetter
from typing import Any

from django.core.files import locks
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import JSONField, Model, QuerySet

from atlas.storage.home import create_home

MIGRATION_LOCK_ID = 0x4D4C454E53
ROWS_AT_ONCE = 500


def prepare_database() -> None:
    try:
        with _migration_lock():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, skip_checks=True)
    except DatabaseError as error:
        raise CommandError(f"The database cannot be used: {error}") from error


@contextmanager
def _migration_lock() -> Iterator[None]:
    """Lets commands that start together migrate one at a time, also from several machines."""
    with (create_home() / "migration.lock").open("w") as lock_file:
        locks.lock(lock_file, locks.LOCK_EX)
        if connection.vendor != "postgresql":
            yield
            return
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK_ID])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK_ID])


def in_parts[Row: Model](model: type[Row], keys: Collection[Any], *, size: int) -> Iterator[QuerySet[Row]]:
    """The rows with these keys, `size` at a time, in the keys' order."""
    for part in batched(sorted(keys), size, strict=False):
        yield model._default_manager.filter(pk__in=part)


def insert_plain(rows: Iterable[Model]) -> None:
    """Like `bulk_create`, several times faster, but it sets no primary keys. All rows are stored, or none.

    For rows of one model whose columns are text, numbers, keys or JSON.
    """
    rows = list(rows)
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    values = [list(row) for row in map(attrgetter(*(field.attname for field in fields)), rows)]
    for place, field in enumerate(fields):
        if isinstance(field, JSONField):
            for row in values:
                row[place] = field.get_db_prep_save(row[place], connection)
    table = f"{quote(meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)})"
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(fields))})", values)
