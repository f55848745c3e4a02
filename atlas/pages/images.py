"""How pages show an image: its predictions and labels, and the pictures that the viewer loads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from atlas.analysis.pictures import OVERLAYS, cells_geojson, has_layers, picture, picture_key
from atlas.models import Analysis, Annotation, AnyImage, Field, Prediction, Review, State, Task, TissueImage
from atlas.models.batches import PublishedQuerySet
from atlas.models.kinds import FIELD, ImageKind, kind_of
from atlas.pages.base import Request, page
from atlas.review.labels import labels_of_cores, locations_of_fields
from imaging.errors import ImageError
from imaging.quality import EXCLUDED_CORE_FLAGS, first_flag
from imaging.tissue.overlays import Legend, legend_of

KEY_LENGTH = 16
# A picture's URL changes with its content, so browsers may cache it for good.
IMMUTABLE = "private, max-age=31536000, immutable"


@dataclass(frozen=True)
class ImageCard:
    """An image with its predictions by task, and its given labels: `grades` or, for a field, `locations`."""

    image: AnyImage
    predictions: dict[str, Prediction]
    grades: list[Annotation]
    locations: list[str]

    @property
    def kind(self) -> ImageKind:
        return kind_of(self.image)

    @property
    def url(self) -> str:
        return image_url(self.image)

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

    @property
    def left_out(self) -> str:
        """Why a screen's tests leave this core out, or "". A curator's grade overrides any flag."""
        review, analysis = self.image.review, self.image.analysis
        if self.kind is FIELD or analysis is None or (review and review.level):
            return ""
        if review and review.decision == Review.Decision.EXCLUDE:
            return "a curator has excluded it"
        if analysis.state in (State.UNUSABLE, State.FAILED):
            return analysis.reason
        flag = first_flag(analysis.flags, EXCLUDED_CORE_FLAGS)
        return flag.explanation if flag else ""


def image_url(image: AnyImage) -> str:
    return reverse("image", args=[kind_of(image), image.pk])


def pictures_url(image: AnyImage) -> str:
    """The prefix of a picture's name, ending in a slash. Empty if the image has not been fetched."""
    if image.analysis is None:
        return ""
    key = picture_key(image.analysis)[:KEY_LENGTH]
    return reverse("picture", args=[kind_of(image), image.pk, key, "_"]).removesuffix("_")


def images_of(kind: ImageKind) -> PublishedQuerySet[Any]:
    """Joined with the related rows that a card shows."""
    return kind.objects.select_related("antibody__cohort", "analysis", "review__author", *kind.related)


def find_image(kind: ImageKind, pk: int) -> AnyImage:
    return get_object_or_404(images_of(kind), pk=pk)


def cards_of(images: Iterable[AnyImage]) -> list[ImageCard]:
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


def viewer_context(image: AnyImage) -> dict[str, Any]:
    """The data attributes of one viewer."""
    analysis = image.analysis
    return {
        "kind": kind_of(image),
        "image": image,
        "pictures": pictures_url(image),
        "pixel_size": analysis and analysis.pixel_size,
        "estimated": analysis and not analysis.given_pixel_size and analysis.pixel_size_source != "metadata",
        "legends": _legends(analysis) if analysis and analysis.core_id and has_layers(analysis) else None,
    }


def _legends(analysis: Analysis) -> dict[str, Legend]:
    return {name: legend_of(name, analysis.compartment or "each cell") for name in OVERLAYS}


@page()
def image_picture(request: Request, kind: ImageKind, pk: int, key: str, name: str) -> HttpResponse:
    image = find_image(kind, pk)
    try:
        data = picture(image, name)
    except FileNotFoundError as error:
        raise Http404 from error
    except ImageError as error:
        return HttpResponse(str(error), "text/plain; charset=utf-8", HTTPStatus.UNPROCESSABLE_ENTITY)
    response = HttpResponse(data, "application/json" if name.endswith(".json") else "image/jpeg")
    if pictures_url(image).endswith(f"/{key}/"):
        response["Cache-Control"] = IMMUTABLE
    return response


@page()
def cells(request: Request, pk: int) -> HttpResponse:
    analysis = find_image(FIELD, pk).analysis
    if analysis is None:
        raise Http404
    return HttpResponse(cells_geojson(analysis), "application/geo+json")
