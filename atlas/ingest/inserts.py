from collections.abc import Iterable
from operator import attrgetter

from django.db import connection, models


def insert_plain(rows: Iterable[models.Model]) -> None:
    """Like `bulk_create`, without the work per value that takes half of a gene's time, and without keys back.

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
    columns, places = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {quote(meta.db_table)} ({columns}) VALUES ({places})", values)
