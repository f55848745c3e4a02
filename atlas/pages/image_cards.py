"""An image with all that is said of it: by the classifiers, by its source and by a curator."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse

from atlas.analysis.pictures import picture_key
from atlas.models import Annotation, Field, Prediction, Task, TissueImage
from atlas.models.batches import PublishedQuerySet
from atlas.review.labels import labels_of_cores, locations_of_fields

Image = Field | TissueImage
KEY_LENGTH = 16


@dataclass(frozen=True)
class ImageCard:
    """`grades` are a core's given labels, and `locations` a field's. `predictions` are by task."""

    image: Image
    predictions: dict[str, Prediction]
    grades: list[Annotation]
    locations: list[str]

    @property
    def kind(self) -> str:
        return kind_of(self.image)

    @property
    def url(self) -> str:
        return reverse("image", args=[self.kind, self.image.pk])

    @property
    def pictures(self) -> str:
        return pictures_url(self.image)

    @property
    def level(self) -> Prediction | None:
        return self.predictions.get(Task.TISSUE_LEVEL)

    @property
    def location(self) -> Prediction | None:
        return self.predictions.get(Task.TISSUE_LOCATION)

    @property
    def pattern(self) -> Prediction | None:
        return self.predictions.get(Task.FIELD_PATTERN)

    @property
    def source(self) -> str:
        """Who gave the labels."""
        return "Atlas" if self.image.url else "Sheet"


def kind_of(image: Image) -> str:
    return "field" if isinstance(image, Field) else "core"


def pictures_url(image: Image) -> str:
    """Ends with a slash, for a picture's name to follow. Empty for an image that has not been fetched."""
    if image.analysis is None:
        return ""
    key = picture_key(image.analysis)[:KEY_LENGTH]
    return reverse("picture", args=[kind_of(image), image.pk, key, "_"]).removesuffix("_")


def images_of(kind: str) -> PublishedQuerySet[Any]:
    """With what a card shows of them."""
    shared = ("antibody__cohort", "analysis", "review__author")
    if kind == "field":
        return Field.objects.select_related(*shared)
    return TissueImage.objects.select_related(*shared, "patient", "tissue")


def find_image(kind: str, pk: int) -> Image:
    return get_object_or_404(images_of(kind), pk=pk)


def cards_of(images: Iterable[Image]) -> list[ImageCard]:
    images = list(images)
    predictions: dict[int | None, dict[str, Prediction]] = defaultdict(dict)
    active = Prediction.objects.filter(
        analysis__in=[image.analysis_id for image in images if image.analysis_id], classifier__active=True
    )
    for prediction in active.select_related("classifier").defer("cell_probabilities", "classifier__card"):
        predictions[prediction.analysis_id][prediction.classifier.task] = prediction
    cores = [image for image in images if isinstance(image, TissueImage)]
    grades = labels_of_cores(cores) if cores else {}
    locations = locations_of_fields([image for image in images if isinstance(image, Field)])
    return [
        ImageCard(image, predictions[image.analysis_id], [], locations[image.pk])
        if isinstance(image, Field)
        else ImageCard(image, predictions[image.analysis_id], grades[image.pk], [])
        for image in images
    ]
