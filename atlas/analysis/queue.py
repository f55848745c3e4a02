"""Queues analyses, and finds those that are current: the latest of an image that is not withdrawn."""

import hashlib
import json
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from atlas.models import Analysis, AnyImage, Cohort, Priority, State, TissueImage
from atlas.models.batches import in_effect
from atlas.models.kinds import CORE, KINDS, about, kind_of
from atlas.work import leases
from atlas.work.queues import ANALYSES, wake
from imaging.tissue.options import default_target

IMAGES_PER_TRANSACTION = 100


def of_current_images(rows: QuerySet[Any]) -> QuerySet[Any]:
    """The rows whose `analysis` is current.

    Each row looks its image up. Given a join, PostgreSQL reads every image before it returns one page.
    """
    images = (
        Subquery(kind.objects.current().filter(analysis=OuterRef("analysis")).values("pk")) for kind in KINDS
    )
    return rows.alias(image_id=Coalesce(*images)).filter(image_id__isnull=False)


def current_analyses(state: str) -> QuerySet[Analysis]:
    core, field = (Q(**{f"{kind}__analysis": F("pk")}) & in_effect(f"{kind}__") for kind in KINDS)
    return Analysis.objects.filter(core | field, state=state)


def target_of(core: TissueImage) -> str:
    """The cells to count: those that its sheet names, or else those that suit its tissue."""
    return core.target or default_target(f"{core.tissue.name} {core.histology}")


@transaction.atomic(savepoint=False)
def queue_analysis(image: AnyImage, *, priority: int = Priority.BULK) -> Analysis:
    """Makes the analysis with the image's present settings its current one, and queues it if it is new.

    The caller wakes the workers, once for all that it has queued.
    """
    kind = kind_of(image)
    # The order of these keys is part of every stored recipe.
    given = {
        "version": kind.analysis_version,
        "given_pixel_size": image.pixel_size,
        "given_channels": getattr(image, "channels", ""),
        "given_mask_id": getattr(image, kind.mask_column),
    }
    parts: list[Any] = [given, image.file_hashes()]
    if isinstance(image, TissueImage):
        cohort = Cohort.objects.get(antibodies=image.antibody_id)
        given |= {"target": target_of(image), "scorer_version_id": cohort.scorer_version_id}
        parts.append(cohort.is_atlas)
    recipe = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    analysis = Analysis.objects.get_or_create(
        **about(image), recipe=recipe, defaults={**given, "priority": priority}
    )[0]
    if image.analysis_id != analysis.pk:
        image.analysis = analysis
        image.save(update_fields=["analysis"])
    return analysis


def queue_outdated(cohort: Cohort | None = None) -> int:
    """Queues the images that an earlier release, or another scoring than their cohort's, has analysed."""
    count = 0
    for kind in KINDS:
        outdated = Q(analysis__version__lt=kind.analysis_version)
        if kind is CORE:
            used, wanted = (
                Coalesce(f"{row}__scorer_version", 0, output_field=BigIntegerField())
                for row in ("analysis", "antibody__cohort")
            )
            outdated |= ~Q(Exact(used, wanted))
        rows = kind.objects.current().filter(outdated, analysis__isnull=False)
        if cohort:
            rows = rows.filter(antibody__cohort=cohort)
        while images := list(rows[:IMAGES_PER_TRANSACTION]):
            with transaction.atomic():
                for image in images:
                    queue_analysis(image, priority=Priority.BACKGROUND)
            count += len(images)
    if count:
        wake(ANALYSES)
    return count


def retry_analyses(*, only: int | None = None) -> int:
    """Queues the current failed analyses again, or `only` the one with this id."""
    failed = current_analyses(State.FAILED)
    count = leases.retry_failed(failed if only is None else failed.filter(pk=only))
    wake(ANALYSES)
    return count
