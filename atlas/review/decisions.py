"""Curators' decisions. All are kept, and the image points at the one in force.

`seen` is the id of the image's latest change that the curator saw, or None. A later change raises
ConflictError, so that two curators cannot overwrite each other unawares.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from atlas.analysis.compartments import settle_compartments
from atlas.analysis.queue import queue_analysis
from atlas.catalog import vocabulary
from atlas.errors import ConflictError, InputError, LimitError
from atlas.models import AnyImage, Prediction, Priority, Review, Task, TissueImage, User
from atlas.models.kinds import CORE, FIELD, about, kind_of
from atlas.storage.blobs import store_bytes
from atlas.work.queues import ANALYSES, wake
from imaging.errors import ImageError
from imaging.io import inspect_image
from imaging.tissue.region import read_region
from imaging.tissue.score import level_from_grades
from imaging.vocabulary import INTENSITIES, LEVELS, QUANTITIES, TISSUE_LOCATIONS

Decision = Review.Decision
MAX_REASON_LENGTH = 2000
MAX_CORNERS = 20_000


@dataclass(frozen=True)
class Labels:
    """A field has locations. A core has a level, or the intensity and quantity that give one."""

    locations: Sequence[str] = ()
    cell_type: str = ""
    level: str = ""
    intensity: str = ""
    quantity: str = ""
    location: str = ""


def changes_to(image: AnyImage) -> QuerySet[Review]:
    """The image's reviews other than second reads, latest first."""
    return Review.objects.filter(**about(image)).exclude(decision=Decision.SECOND_READ).order_by("-pk")


def accept(image: AnyImage, *, author: User, seen: int | None) -> Review:
    """Copies the predicted labels, so that a later classifier cannot change them."""
    active = Prediction.objects.filter(analysis=image.analysis_id, classifier__active=True)
    labels = dict(active.values_list("classifier__task", "label"))
    if not any(labels.values()):
        raise InputError(f"{image} has no prediction to accept")
    if kind_of(image) is FIELD:
        return _decide(image, Decision.ACCEPT, author, seen, locations=labels[Task.FIELD_PATTERN].split(";"))
    level, location = (labels.get(task, "") for task in CORE.tasks)
    return _decide(
        image, Decision.ACCEPT, author, seen, level=level, location="" if level == LEVELS[0] else location
    )


def correct(image: AnyImage, labels: Labels, *, author: User, seen: int | None, reason: str = "") -> Review:
    return _decide(
        image, Decision.CORRECT, author, seen, reason=_checked_reason(reason), **_label_columns(image, labels)
    )


def exclude(image: AnyImage, *, author: User, seen: int | None, reason: str) -> Review:
    if not reason.strip():
        raise InputError("Give a reason for the exclusion")
    return _decide(image, Decision.EXCLUDE, author, seen, reason=_checked_reason(reason))


@transaction.atomic
def undo(image: AnyImage, *, author: User, seen: int | None) -> Review:
    """Restores the decision that the present one replaced."""
    undone = _lock(image, seen).review
    if undone is None:
        raise InputError(f"{image} has no decision to undo")
    _set_review(image, undone.replaces)
    return Review.objects.create(**about(image), decision=Decision.UNDO, author=author, replaces=undone)


def draw_region(core: TissueImage, geojson: bytes | None, *, author: User, seen: int | None) -> Review:
    """Scores the core again within the outline, or as a whole if there is none."""
    if core.blob_id is None:
        raise InputError(f"{core} has not been fetched")
    region = store_bytes(geojson, extension="geojson") if geojson else None
    with transaction.atomic():
        _lock(core, seen)
        core.refresh_from_db()  # A sheet may have corrected its tissue or target meanwhile.
        core.region = region
        core.save(update_fields=["region"])
        queue_analysis(core, priority=Priority.INTERACTIVE)
        wake(ANALYSES)
        review = Review.objects.create(core=core, decision=Decision.REGION, author=author, region=region)
    settle_compartments([core.antibody_id])
    return review


def second_read(image: AnyImage, labels: Labels, *, author: User) -> Review:
    """A blind reading, for measuring agreement. It changes no result."""
    return Review.objects.create(
        **about(image), decision=Decision.SECOND_READ, author=author, **_label_columns(image, labels)
    )


@transaction.atomic
def _decide(image: AnyImage, decision: str, author: User, seen: int | None, **fields: Any) -> Review:
    previous = _lock(image, seen).review
    review = Review.objects.create(
        **about(image), decision=decision, author=author, replaces=previous, **fields
    )
    _set_review(image, review)
    return review


def _lock(image: AnyImage, seen: int | None) -> AnyImage:
    """Locks the image's row and returns it as stored."""
    rows = kind_of(image).objects.filter(pk=image.pk)
    stored = rows.select_for_update().get()
    if not rows.current().exists():
        raise InputError(f"{image} is withdrawn, or its batch is still loading")
    latest = changes_to(stored).first()
    if latest and latest.pk != seen:
        raise ConflictError(
            f"{image} has changed since you opened it: {latest}. Look again before you decide"
        )
    return stored


def _set_review(image: AnyImage, review: Review | None) -> None:
    image.review = review
    image.save(update_fields=["review"])


def _checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH:
        raise InputError(f"The reason is longer than the limit of {MAX_REASON_LENGTH:,} characters")
    return reason.replace("\0", "").strip()


def _label_columns(image: AnyImage, labels: Labels) -> dict[str, Any]:
    """The labels in the Atlas's vocabulary. Raises InputError if they are unknown or incomplete."""
    if kind_of(image) is CORE:
        return _core_labels(labels)
    locations = vocabulary.location_terms(";".join(labels.locations))
    if unknown := [name for name in locations if not vocabulary.is_known_location(name)]:
        raise InputError(f"Unknown location: {', '.join(unknown)}")
    if not locations:
        raise InputError("Give at least one location")
    return {"locations": locations}


def _core_labels(labels: Labels) -> dict[str, Any]:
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


def region_geojson(core: TissueImage, outlines: Any) -> bytes:
    """`outlines` are rings of [x, y] pixels. Raises InputError unless they enclose some of the core."""
    if core.blob is None:
        raise InputError(f"{core} has not been fetched")
    try:
        rings = [np.array(ring, float).reshape(len(ring), 2).round(1) for ring in outlines]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("An outline is a list of x and y positions") from error
    if any(len(ring) < 3 for ring in rings):
        raise InputError("An outline needs at least three corners")
    if sum(map(len, rings)) > MAX_CORNERS:
        raise LimitError(f"A region has at most {MAX_CORNERS:,} corners")
    polygons = [[[*ring.tolist(), ring[0].tolist()]] for ring in rings]
    geojson = json.dumps({"type": "MultiPolygon", "coordinates": polygons}).encode()
    try:
        with core.blob.open() as stream:
            header = inspect_image(stream)
        read_region(geojson, width=header.width, height=header.height)
    except ImageError as error:
        raise InputError(f"Cannot use this outline: {error}") from error
    return geojson
