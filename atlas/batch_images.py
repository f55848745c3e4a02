from typing import Any

from django.db.models import QuerySet

from atlas.models import Batch, Field


def in_batch(images: QuerySet[Any], batch_id: int) -> QuerySet[Any]:
    """The fields or cores that a batch added or, if it is a sheet, named."""
    sheet = Batch.objects.filter(pk=batch_id, kind__in=[Batch.Kind.SHEET, Batch.Kind.UPLOAD]).first()
    if sheet is None:
        return images.filter(batch=batch_id)
    return images.filter(pk__in=sheet.items.values("field" if images.model is Field else "core"))
