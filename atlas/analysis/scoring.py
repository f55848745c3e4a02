"""The options that a stored core is scored with, and the versions of a cohort's own scoring.

`seen` is the id of the version that was in effect when the user looked, or None. If another is in effect
now, ConflictError is raised, so that two curators cannot overwrite each other unawares.
"""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.predictions import predict_missing
from atlas.analysis.queue import queue_outdated, target_of
from atlas.errors import ConflictError, InputError
from atlas.models import Analysis, Cohort, ScorerVersion, TissueImage, User
from atlas.models.kinds import CORE
from imaging.errors import ImageError
from imaging.tissue.options import AUTO, DEFAULT_SCORING, DEFAULT_THRESHOLDS, ScoringOptions

_INHERITED = ("thresholds", "type_correction", "strokes", "controls")


def version_options(version: ScorerVersion | None) -> ScoringOptions:
    """The default options, with this version's thresholds and tissue types."""
    if version is None:
        return DEFAULT_SCORING
    return ScoringOptions(
        thresholds=tuple(version.thresholds), type_correction=tuple(map(tuple, version.type_correction))
    )


def scoring_options(analysis: Analysis) -> ScoringOptions:
    """The options that reproduce a core's analysis.

    `analysis.compartment` can change while the recipe stays, so a cache's key needs both.
    """
    core = analysis.core
    assert core is not None
    return replace(
        version_options(analysis.scorer_version),
        compartment=analysis.compartment or AUTO,
        target=analysis.target or target_of(core),
        from_atlas=core.antibody.cohort.is_atlas,
    )


def cores_of(cohort: Cohort) -> QuerySet[TissueImage]:
    return TissueImage.objects.current().filter(antibody__cohort=cohort)


def apply_version(cohort: Cohort, *, author: User | None, seen: int | None, **changes: Any) -> ScorerVersion:
    """Puts a new version in effect, and queues the cohort's cores.

    `changes` are any of thresholds, type_correction, strokes, controls and note. The first four are
    otherwise those of the version that it replaces.
    """
    with transaction.atomic():
        replaced = _lock(cohort, seen)
        kept = {name: getattr(replaced, name) for name in _INHERITED} if replaced else {}
        version = ScorerVersion(
            cohort=cohort,
            number=cohort.scorer_versions.count() + 1,
            replaces=replaced,
            author=author,
            **{"thresholds": DEFAULT_THRESHOLDS} | kept | changes,
        )
        try:
            version_options(version)
        except ImageError as error:
            raise InputError(str(error)) from error
        version.save()
        _put_in_effect(cohort, version)
    queue_outdated(cores_of(cohort))
    return version


def undo_version(cohort: Cohort, *, author: User | None, seen: int | None) -> ScorerVersion | None:
    """Restores and returns the version that the present one replaced. Its analyses count again at once."""
    with transaction.atomic():
        undone = _lock(cohort, seen)
        if undone is None:
            raise InputError(f"{cohort} has no scoring of its own to undo")
        undone.undone_by, undone.undone_at = author, timezone.now()
        undone.save(update_fields=["undone_by", "undone_at"])
        _put_in_effect(cohort, undone.replaces)
    queue_outdated(cores_of(cohort))
    # A classifier may have been activated since those analyses were made.
    predict_missing(classifiers=[active_classifiers()[task] for task in CORE.tasks])
    return undone.replaces


def _lock(cohort: Cohort, seen: int | None) -> ScorerVersion | None:
    """Locks the cohort's row, and returns the version in effect."""
    version = Cohort.objects.select_for_update(no_key=True).get(pk=cohort.pk).scorer_version
    if (version.pk if version else None) != seen:
        raise ConflictError(
            f"The scoring of {cohort} has changed since you opened it, and is now "
            f"{version or 'the default'}. Look again before you change it"
        )
    return version


def _put_in_effect(cohort: Cohort, version: ScorerVersion | None) -> None:
    cohort.scorer_version = version
    cohort.save(update_fields=["scorer_version"])
