"""Creates and migrates the database on first use."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.files import locks
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from atlas.storage.home import create_home

MIGRATION_LOCK_ID = 0x4D4C454E53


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
