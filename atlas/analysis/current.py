"""Rows of the analyses that count."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from atlas.models import Field, TissueImage


def of_current_images(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Those whose `analysis` is the present one of a field or core that is in effect.

    Each row looks its image up. Given a join, PostgreSQL reads every image before it returns one page.
    """
    images = (
        Subquery(model.objects.current().filter(analysis=OuterRef("analysis")).values("pk"))
        for model in (TissueImage, Field)
    )
    return rows.alias(image_id=Coalesce(*images)).filter(image_id__isnull=False)
