"""Curators' decisions. Every one is kept; the image points at the one that stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from atlas.analysis.queue import queue_analysis
from atlas.catalog import vocabulary
from atlas.errors import ConflictError, InputError
from atlas.models import Field, Prediction, Priority, Review, Task, TissueImage, User
from atlas.models.images import about
from atlas.storage.blobs import store_bytes
from atlas.work.wake import ANALYSES, wake
from imaging.tissue.score import level_from_grades
from imaging.vocabulary import INTENSITIES, LEVELS, QUANTITIES, TISSUE_LOCATIONS

Decision = Review.Decision
Image = Field | TissueImage
MAX_REASON_LENGTH = 2000


@dataclass(frozen=True)
class Labels:
    """A field has locations. A core has a level, or the intensity and quantity that give one."""

    locations: Sequence[str] = ()
    cell_type: str = ""
    level: str = ""
    intensity: str = ""
    quantity: str = ""
    location: str = ""


def changes_to(image: Image) -> QuerySet[Review]:
    """The latest first. Its id, or None if there is none, is the `seen` of the next decision."""
    return Review.objects.filter(**about(image)).exclude(decision=Decision.SECOND_READ).order_by("-pk")


def accept(image: Image, *, author: User, seen: int | None) -> Review:
    """Keeps the prediction's labels, so that they stand whatever a later classifier says."""
    active = Prediction.objects.filter(analysis=image.analysis_id, classifier__active=True)
    labels = dict(active.values_list("classifier__task", "label"))
    if not any(labels.values()):
        raise InputError(f"{image} has no prediction to accept")
    if isinstance(image, Field):
        return _decide(image, Decision.ACCEPT, author, seen, locations=labels[Task.FIELD_PATTERN].split(";"))
    level, location = (labels.get(task, "") for task in (Task.TISSUE_LEVEL, Task.TISSUE_LOCATION))
    return _decide(
        image, Decision.ACCEPT, author, seen, level=level, location="" if level == LEVELS[0] else location
    )


def correct(image: Image, labels: Labels, *, author: User, seen: int | None, reason: str = "") -> Review:
    return _decide(
        image, Decision.CORRECT, author, seen, reason=_checked_reason(reason), **_checked(image, labels)
    )


def exclude(image: Image, *, author: User, seen: int | None, reason: str) -> Review:
    if not reason.strip():
        raise InputError("Give a reason for the exclusion")
    return _decide(image, Decision.EXCLUDE, author, seen, reason=_checked_reason(reason))


@transaction.atomic
def undo(image: Image, *, author: User, seen: int | None) -> Review:
    """Brings back the decision that stood before the present one."""
    standing = _lock(image, seen).review
    if standing is None:
        raise InputError(f"{image} has no decision to undo")
    _point(image, standing.replaces)
    return Review.objects.create(**about(image), decision=Decision.UNDO, author=author, replaces=standing)


def draw_region(core: TissueImage, geojson: bytes | None, *, author: User, seen: int | None) -> Review:
    """Scores the core again within the outline, or as a whole if there is none."""
    if core.blob_id is None:
        raise InputError(f"{core} has not been fetched")
    region = store_bytes(geojson, extension="geojson") if geojson else None
    with transaction.atomic():
        _lock(core, seen)
        core.region = region
        core.save(update_fields=["region"])
        queue_analysis(core, priority=Priority.INTERACTIVE)
        wake(ANALYSES)
        return Review.objects.create(core=core, decision=Decision.REGION, author=author, region=region)


def second_read(image: Image, labels: Labels, *, author: User) -> Review:
    """A blind reading, for measuring agreement. It changes no result."""
    return Review.objects.create(
        **about(image), decision=Decision.SECOND_READ, author=author, **_checked(image, labels)
    )


@transaction.atomic
def _decide(image: Image, decision: str, author: User, seen: int | None, **fields: Any) -> Review:
    standing = _lock(image, seen).review
    review = Review.objects.create(
        **about(image), decision=decision, author=author, replaces=standing, **fields
    )
    _point(image, review)
    return review


def _lock(image: Image, seen: int | None) -> Image:
    """The image as stored, unless someone has changed it since the curator looked."""
    stored = type(image).objects.select_for_update().get(pk=image.pk)
    if not type(image).objects.current().filter(pk=image.pk).exists():
        raise InputError(f"{image} is withdrawn, or its batch is still loading")
    latest = changes_to(stored).first()
    if latest and latest.pk != seen:
        raise ConflictError(
            f"{image} has changed since you opened it: {latest}. Look again before you decide"
        )
    return stored


def _point(image: Image, review: Review | None) -> None:
    image.review = review
    image.save(update_fields=["review"])


def _checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH:
        raise InputError(f"The reason is longer than the limit of {MAX_REASON_LENGTH:,} characters")
    return reason.replace("\0", "").strip()


def _checked(image: Image, labels: Labels) -> dict[str, Any]:
    if isinstance(image, Field):
        locations = vocabulary.location_terms(";".join(labels.locations))
        if unknown := [name for name in locations if not vocabulary.is_known_location(name)]:
            raise InputError(f"Unknown location: {', '.join(unknown)}")
        if not locations:
            raise InputError("Give at least one location")
        return {"locations": locations}
    terms = {
        "level": (vocabulary.level_term(labels.level), LEVELS),
        "intensity": (vocabulary.intensity_term(labels.intensity), INTENSITIES),
        "quantity": (vocabulary.quantity_term(labels.quantity), QUANTITIES),
        "location": (vocabulary.tissue_location_term(labels.location), TISSUE_LOCATIONS),
    }
    for name, (term, known) in terms.items():
        if term and term not in known:
            raise InputError(f"The {name} {term!r} is not one of {', '.join(known)}")
    grades = {name: term for name, (term, _) in terms.items()}
    if grades["intensity"] == "negative" or (grades["intensity"] and grades["quantity"]):
        derived = level_from_grades(grades["intensity"], grades["quantity"] or "none")
        if grades["level"] not in ("", derived):
            raise InputError(f"That intensity and quantity give the level {derived}, not {grades['level']}")
        grades["level"] = derived
    if not grades["level"]:
        raise InputError("Give the level, or both the intensity and the quantity")
    return grades | {"cell_type": vocabulary.cell_type_term(labels.cell_type.replace("\0", ""))[:100]}
