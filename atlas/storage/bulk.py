"""Reads and writes of many rows at once."""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import Any

from django.db import connection, models, transaction
from django.db.models import Model, QuerySet

ROWS_AT_ONCE = 500


def in_parts[Row: Model](model: type[Row], keys: Collection[Any], *, size: int) -> Iterator[QuerySet[Row]]:
    """The rows with these keys, `size` at a time, in the keys' order."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), size):
        yield model._default_manager.filter(pk__in=ordered[start : start + size])


def insert_plain(rows: Iterable[models.Model]) -> None:
    """Like `bulk_create`, several times faster, but it sets no primary keys. All rows are stored, or none.

    For rows of one model whose columns are text, numbers, keys or JSON.
    """
    rows = list(rows)
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    values = [list(row) for row in map(attrgetter(*(field.attname for field in fields)), rows)]
    for place, field in enumerate(fields):
        if isinstance(field, models.JSONField):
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
