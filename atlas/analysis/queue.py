"""Queues analyses, and finds those that are current: the latest of an image that is not withdrawn."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from atlas.analysis.compartments import settle_compartments
from atlas.errors import ConflictError
from atlas.models import Analysis, AnyImage, Cohort, Priority, State, TissueImage
from atlas.models.batches import in_effect
from atlas.models.kinds import CORE, KINDS, about, kind_of
from atlas.models.ledger import OPEN_STATES
from atlas.storage.database import in_parts
from atlas.work import leases
from atlas.work.attempts import NotYetError
from atlas.work.queues import ANALYSES, SWEEP_SECONDS, wake
from imaging.tissue.options import default_target

IMAGES_PER_TRANSACTION = 200


class ReanalysisError(NotYetError, ConflictError):
    """Cores await a new scorer or version. A job waits for them; a command or request is refused."""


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
    """The cells to count: those that its sheet names, or else those that suit its tissue.

    A cancer's histology can tell that it is no carcinoma. It also names the site, which must not decide.
    """
    tissue = core.tissue
    by_tissue = default_target(f"{tissue.name} cancer" if tissue.is_cancer else tissue.name)
    may_differ = tissue.is_cancer and by_tissue == "epithelium" and "carcino" not in core.histology.lower()
    return core.target or (default_target(core.histology) if may_differ else by_tissue)


@transaction.atomic(savepoint=False)
def queue_analysis(image: AnyImage, *, priority: int = Priority.BULK) -> Analysis:
    """Makes the analysis with the image's present settings its current one, and queues it if it is new.

    The caller wakes the workers, once for all that it has queued.
    """
    recipe, given = _recipe(image, Cohort.objects.get(antibodies=image.antibody_id))
    analysis = Analysis.objects.get_or_create(
        **about(image), recipe=recipe, defaults={**given, "priority": priority}
    )[0]
    if image.analysis_id != analysis.pk:
        image.analysis = analysis
        image.save(update_fields=["analysis"])
    return analysis


def _recipe(image: AnyImage, cohort: Cohort) -> tuple[str, dict[str, Any]]:
    """The hash of all that the image's analysis depends on, and the columns that hold its settings."""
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
        given |= {"target": target_of(image), "scorer_version_id": cohort.scorer_version_id}
        parts.append(cohort.is_atlas)
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest(), given


def queue_outdated(images: QuerySet[Any]) -> int:
    """Queues those that an earlier release analysed, or another scoring than their cohort's.

    An analysis that was made before with the present settings counts again at once. Returns the count.
    """
    kind = kind_of(images.model)
    is_outdated = Q(analysis__version__lt=kind.analysis_version)
    if kind is CORE:
        is_outdated |= ~Q(Exact(_version_id("analysis__"), _version_id("antibody__cohort__")))
    outdated = images.filter(is_outdated, analysis__isnull=False).order_by("pk")
    ids, reused = list(outdated.values_list("pk", flat=True)), set[int]()
    for some in in_parts(kind.model, ids, size=IMAGES_PER_TRANSACTION):
        with transaction.atomic():
            locked = some.select_for_update(no_key=True).order_by("pk")
            reused |= _queue_again(list(locked.prefetch_related("antibody__cohort", *kind.related)))
    if ids:
        wake(ANALYSES)
    settle_compartments(reused)
    return len(ids)


def _version_id(prefix: str = "") -> Coalesce:
    """0 stands for no version, since NULL equals nothing."""
    return Coalesce(f"{prefix}scorer_version", 0, output_field=BigIntegerField())


def _queue_again(images: Sequence[Any]) -> set[int]:
    """`queue_analysis` for many images. Returns the antibodies that got back an earlier analysis."""
    kind, before = kind_of(images[0]), [image.analysis_id for image in images]
    wanted = []
    for image in images:
        recipe, given = _recipe(image, image.antibody.cohort)
        wanted.append(Analysis(**about(image), recipe=recipe, priority=Priority.BACKGROUND, **given))
    Analysis.objects.bulk_create(wanted, ignore_conflicts=True)
    rows = Analysis.objects.filter(**{f"{kind}__in": images}).values_list(kind.name, "recipe", "pk", "state")
    stored, reused = {(image, recipe): (pk, state) for image, recipe, pk, state in rows}, set()
    for image, analysis in zip(images, wanted, strict=True):
        image.analysis_id, state = stored[image.pk, analysis.recipe]
        if state != State.PENDING:
            reused.add(image.antibody_id)
    kind.objects.bulk_update(images, ["analysis"])
    # After an undo, the workers would otherwise still analyse the whole cohort for nothing.
    needless = Analysis.objects.filter(pk__in=set(before) - {image.analysis_id for image in images})
    unstarted = needless.filter(state=State.PENDING).select_for_update().values_list("pk", flat=True)
    Analysis.objects.filter(pk__in=list(unstarted)).delete()
    return reused


def awaiting_reanalysis(cores: QuerySet[TissueImage]) -> QuerySet[Analysis]:
    """The open analyses of those cores that only another scorer or version has scored so far."""
    finished = Analysis.objects.filter(core=OuterRef("core"), state__in=(State.OK, State.UNUSABLE))
    alike = finished.filter(Exact(_version_id(), OuterRef("version_id")), version=OuterRef("version"))
    is_current = Exists(cores.filter(pk=OuterRef("core"), analysis=OuterRef("pk")))
    waiting = Analysis.objects.filter(state__in=OPEN_STATES).annotate(version_id=_version_id())
    return waiting.filter(is_current, Exists(finished), ~Exists(alike))


def require_reanalysed(cores: QuerySet[TissueImage]) -> None:
    """Raises ReanalysisError unless the present scoring has caught up with all of these cores.

    Those that it waits for go ahead of the other cores that are analysed again.
    """
    queue_outdated(cores)
    waiting = awaiting_reanalysis(cores)
    if count := waiting.count():
        unstarted = waiting.filter(state=State.PENDING, priority=Priority.BACKGROUND)
        Analysis.objects.filter(pk__in=unstarted.values("pk")).update(priority=Priority.BULK)
        raise ReanalysisError(
            f"The scoring has changed, and {count:,} of these cores {'is' if count == 1 else 'are'} still to "
            "be analysed again. Wait for the workers, or run `markerlens process`",
            seconds=SWEEP_SECONDS,
        )


def retry_analyses(*, only: int | None = None) -> int:
    """Queues the current failed analyses again, or `only` the one with this id."""
    failed = current_analyses(State.FAILED)
    count = leases.retry_failed(failed if only is None else failed.filter(pk=only))
    wake(ANALYSES)
    return count
