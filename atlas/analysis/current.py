"""Rows of the analyses that count."""

from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from atlas.models import Analysis, Field, TissueImage
from atlas.models.batches import in_effect


def of_current_images(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Those whose `analysis` is the present one of a field or core that is in effect.

    Each row looks its image up. Given a join, PostgreSQL reads every image before it returns one page.
    """
    images = (
        Subquery(model.objects.current().filter(analysis=OuterRef("analysis")).values("pk"))
        for model in (TissueImage, Field)
    )
    return rows.alias(image_id=Coalesce(*images)).filter(image_id__isnull=False)


def stuck_analyses(state: str) -> QuerySet[Analysis]:
    """Those in this state that still count: not replaced by a newer one, and not of a withdrawn image."""
    core, field = (Q(**{f"{kind}__analysis": F("pk")}) & in_effect(f"{kind}__") for kind in ("core", "field"))
    return Analysis.objects.filter(core | field, state=state)
