from typing import Any

from django.db.models import Max, Min, QuerySet

from atlas.models import Batch, Field


def in_batch(images: QuerySet[Any], batch_id: int) -> QuerySet[Any]:
    """The fields or cores that a batch added or, if it is a sheet, named."""
    sheet = Batch.objects.filter(pk=batch_id, kind__in=[Batch.Kind.SHEET, Batch.Kind.UPLOAD]).first()
    if sheet is None:
        return images.filter(batch=batch_id)
    column = "field" if images.model is Field else "core"
    # The bounds spare the database a walk through every earlier image.
    ids = sheet.items.aggregate(first=Min(column, default=0), last=Max(column, default=0))
    return images.filter(pk__in=sheet.items.values(column), pk__range=(ids["first"], ids["last"]))
