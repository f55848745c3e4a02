from collections.abc import Iterable
from operator import attrgetter

from django.db import connection, models, transaction


def insert_plain(rows: Iterable[models.Model]) -> None:
    """Like `bulk_create`, several times faster, and without keys back. All rows are stored, or none.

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
