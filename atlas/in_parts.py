from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


def in_parts[Row: Model](model: type[Row], keys: Collection[Any], *, size: int) -> Iterator[QuerySet[Row]]:
    """The rows with these keys, `size` at a time, in the keys' order."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), size):
        yield model._default_manager.filter(pk__in=ordered[start : start + size])
