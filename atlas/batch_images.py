from typing import Any

from django.db.models import Max, Min, QuerySet

from atlas.models import Batch, BatchItem, Field


def in_batch(images: QuerySet[Any], batch_id: int) -> QuerySet[Any]:
    """The fields or cores that a batch added or, if it is a sheet, named."""
    column = "field" if images.model is Field else "core"
    rows = BatchItem.objects.filter(batch=batch_id, batch__kind__in=[Batch.Kind.SHEET, Batch.Kind.UPLOAD])
    ids = rows.aggregate(first=Min(column), last=Max(column))
    if ids["first"] is None:
        return images.filter(batch=batch_id)
    # The bounds spare the database a walk through every earlier image.
    return images.filter(pk__in=rows.values(column), pk__range=(ids["first"], ids["last"]))
