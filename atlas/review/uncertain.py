"""Unreviewed images whose prediction is uncertain or disagrees with a given label."""

from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from atlas.models import Classifier, Prediction, Task
from atlas.models.kinds import kind_of_task

# Pathologists often differ from each other by one step.
MIN_GAP = 2


@dataclass(frozen=True)
class Doubt:
    """An image in a review queue. `kind` is field or core, and a larger `urgency` goes first."""

    kind: str
    image_id: int
    why: str
    urgency: tuple[float, ...]


def uncertain(*, limit: int) -> list[Doubt]:
    """The least confident first."""
    return [
        Doubt(kind, image, f"The model is {confidence:.0%} sure of the {aspect}", (-confidence,))
        for kind, aspect, predictions in _undecided()
        for image, confidence in predictions.filter(uncertain=True, confidence__isnull=False)
        .order_by("confidence")
        .values_list("image", "confidence")[:limit]
    ]


def disagreeing(*, limit: int) -> list[Doubt]:
    """The widest gaps first, and among equals the most confident predictions."""
    return [
        Doubt(kind, image, _gap_in_words(aspect, gap), (gap, confidence or 0))
        for kind, aspect, predictions in _undecided()
        for image, gap, confidence in predictions.filter(label_gap__gte=MIN_GAP)
        .order_by("-label_gap", "-confidence")
        .values_list("image", "label_gap", "confidence")[:limit]
    ]


def _gap_in_words(aspect: str, gap: int) -> str:
    if aspect == "pattern":
        return "No predicted pattern is among the given locations"
    if aspect == "location":
        return "One says nuclear and the other cytoplasmic"
    return f"The prediction is {gap} levels from the given label"


def _undecided() -> list[tuple[str, str, QuerySet[Any]]]:
    """By active classifier: the kind of image, the aspect, and the predictions for unreviewed images."""
    found = []
    for classifier, task in Classifier.objects.filter(active=True).order_by("task").values_list("pk", "task"):
        kind = kind_of_task(task)
        # As a subquery, this lets the database walk an index and stop at the limit. A join reads every row.
        image = kind.objects.current().filter(analysis=OuterRef("analysis"), review=None).values("pk")[:1]
        predictions = Prediction.objects.filter(classifier=classifier).annotate(image=Subquery(image))
        found.append((kind.name, Task(task).aspect, predictions.filter(image__isnull=False)))
    return found
