"""Which analyses count, and the queueing of those that are missing."""

import hashlib
import json
from typing import Any

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from atlas.models import Analysis, Field, Priority, State, TissueImage
from atlas.models.batches import in_effect
from atlas.models.images import about
from atlas.work import leases
from atlas.work.wake import ANALYSES, wake
from imaging.versions import CORE_ANALYSIS_VERSION, FIELD_ANALYSIS_VERSION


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


@transaction.atomic(savepoint=False)
def queue_analysis(image: Field | TissueImage, *, priority: int = Priority.BULK) -> Analysis:
    """Makes the analysis under the image's present settings the one that counts, queueing it if it is new.

    The caller wakes the workers, once for all that it has queued.
    """
    if isinstance(image, Field):
        version, mask, channels = FIELD_ANALYSIS_VERSION, image.cell_mask_id, image.channels
        pixels = sorted(image.files.values_list("blob_id", flat=True))
    else:
        version, mask, channels = CORE_ANALYSIS_VERSION, image.region_id, ""
        pixels = [image.blob_id or ""]
    given = {
        "version": version,
        "given_pixel_size": image.pixel_size,
        "given_channels": channels,
        "given_mask_id": mask,
    }
    recipe = hashlib.sha256(json.dumps([given, pixels]).encode()).hexdigest()
    analysis = Analysis.objects.get_or_create(
        **about(image), recipe=recipe, defaults={**given, "priority": priority}
    )[0]
    if image.analysis_id != analysis.pk:
        image.analysis = analysis
        image.save(update_fields=["analysis"])
    return analysis


def queue_outdated() -> int:
    """Queues the images that an earlier version of Markerlens analysed in another way."""
    count = 0
    for model, version in ((Field, FIELD_ANALYSIS_VERSION), (TissueImage, CORE_ANALYSIS_VERSION)):
        outdated: QuerySet[Any] = model.objects.current().filter(analysis__version__lt=version)
        while images := list(outdated[:100]):
            with transaction.atomic():
                for image in images:
                    queue_analysis(image, priority=Priority.BACKGROUND)
            count += len(images)
    return count


def retry_analyses(*, only: int | None = None) -> int:
    """Queues again the failed analyses that still count, or `only` the one with this id."""
    failed = stuck_analyses(State.FAILED)
    count = leases.retry_failed(failed if only is None else failed.filter(pk=only))
    wake(ANALYSES)
    return count
