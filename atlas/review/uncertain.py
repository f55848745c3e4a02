"""Images that no curator has decided on, and whose prediction is unsure or at odds with a label."""

from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from atlas.models import Classifier, Field, Prediction, Task, TissueImage

# One step is within what pathologists differ by among themselves.
LEAST_GAP = 2
_ASPECTS = {Task.FIELD_PATTERN: "pattern", Task.TISSUE_LEVEL: "level", Task.TISSUE_LOCATION: "location"}


@dataclass(frozen=True)
class Doubt:
    """`kind` is field or core. A larger `urgency` goes first within its queue."""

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
        for image, gap, confidence in predictions.filter(label_gap__gte=LEAST_GAP)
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
    """Each active classifier's predictions that count, with the kind of image and what they predict."""
    found = []
    for classifier, task in Classifier.objects.filter(active=True).order_by("task").values_list("pk", "task"):
        kind, model = ("field", Field) if task == Task.FIELD_PATTERN else ("core", TissueImage)
        # As a subquery, this lets the database walk an index and stop at the limit. A join reads every row.
        image = model.objects.current().filter(analysis=OuterRef("analysis"), review=None).values("pk")[:1]
        predictions = Prediction.objects.filter(classifier=classifier).annotate(image=Subquery(image))
        found.append((kind, _ASPECTS[Task(task)], predictions.filter(image__isnull=False)))
    return found
