"""Blind second reads: which image to read next, and how far the readers agree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet

from atlas.curation.kappa import Agreement, graded_agreement, pooled_agreement
from atlas.models import Classifier, Field, Prediction, Review, Task, TissueImage, User
from atlas.training.seen import record_in, was_seen
from imaging.vocabulary import LEVELS, PATTERNS, TISSUE_LOCATIONS, pattern_of

MODEL = "the model"
LATEST_READS = 1000
_READINGS = (Review.Decision.ACCEPT, Review.Decision.CORRECT)
_SHUFFLE, _PRIME = 48271, 65537
_MODELS: dict[str, type[Field | TissueImage]] = {"core": TissueImage, "field": Field}

Answers = dict[str, Any]  # By task: a level, a location or a set of patterns.


@dataclass(frozen=True)
class Comparison:
    readers: tuple[str, str]
    task: Task
    agreement: Agreement


def awaiting_second_read(reader: User, kind: str) -> QuerySet[Any]:
    """Images that someone else has graded and this reader has never judged, in a fixed scrambled order."""
    judged = Review.objects.filter(author=reader, **{kind: OuterRef("pk")})
    graded = _MODELS[kind].objects.current().filter(review__decision__in=_READINGS, analysis__isnull=False)
    return graded.filter(~Exists(judged)).order_by(F("pk") * _SHUFFLE % _PRIME, "pk")


def compare_readers() -> list[Comparison]:
    """Every two curators, and each curator and the model, on the images of the latest second reads.

    A decision was made with the prediction in view, so only blind reads are set against the model.
    """
    pairs: dict[tuple[str, str, str], list[tuple[Any, Any]]] = defaultdict(list)
    for kind in _MODELS:
        for decided, blind, predicted in _readings(kind):
            readers = sorted((decided | blind).items())
            for (first, said), (second, also_said) in (
                *combinations(readers, 2),
                *((reading, (MODEL, predicted)) for reading in blind.items()),
            ):
                for task in said.keys() & also_said.keys():
                    pairs[first, second, task].append((said[task], also_said[task]))
    return [
        Comparison((first, second), Task(task), _agreement(task, answers))
        for (first, second, task), answers in sorted(pairs.items())
    ]


def _agreement(task: str, answers: Sequence[tuple[Any, Any]]) -> Agreement:
    if task == Task.FIELD_PATTERN:
        return pooled_agreement(answers, PATTERNS)
    return graded_agreement(answers, LEVELS if task == Task.TISSUE_LEVEL else TISSUE_LOCATIONS)


def _readings(kind: str) -> Iterator[tuple[dict[str, Answers], dict[str, Answers], Answers]]:
    """For each image: the standing decision and the blind reads, by author, and the prediction."""
    columns = ("author__username", "level", "location", "locations")
    reads = Review.objects.filter(decision=Review.Decision.SECOND_READ, **{f"{kind}__isnull": False})
    blind: dict[int, dict[str, Answers]] = defaultdict(dict)
    for image, author, *labels in reads.order_by("-pk").values_list(kind, *columns)[:LATEST_READS]:
        blind[image][author] = _answers(*labels)  # A reader's first answer is the blind one.
    images = list(_MODELS[kind].objects.filter(pk__in=list(blind)).values_list("review", "analysis"))
    standing = Review.objects.filter(pk__in=[review for review, _ in images], decision__in=_READINGS)
    decided = {
        image: {author: _answers(*labels)} for image, author, *labels in standing.values_list(kind, *columns)
    }
    predicted = _predictions(kind, [analysis for _, analysis in images])
    for image, by_author in blind.items():
        yield decided.get(image, {}), by_author, predicted[image]


def _predictions(kind: str, analyses: list[int]) -> dict[int, Answers]:
    """The active classifiers' answers, except where one learnt from the image that it answers for."""
    image = f"analysis__{kind}"
    answers = Prediction.objects.filter(classifier__active=True, analysis__in=analyses).exclude(label="")
    seen = _learnt_from(kind, analyses)
    predicted: dict[int, Answers] = defaultdict(dict)
    for pk, task, label, out_of_fold in answers.values_list(
        image, "classifier__task", "label", "out_of_fold"
    ):
        if out_of_fold or (task, pk) not in seen:
            predicted[pk][task] = set(label.split(";")) if task == Task.FIELD_PATTERN else label
    return predicted


def _learnt_from(kind: str, analyses: list[int]) -> set[tuple[str, int]]:
    """The task and image wherever a classifier's own record has the image, or it carries no record."""
    images: list[Any] = list(_MODELS[kind].objects.filter(analysis__in=analyses))
    seen: set[tuple[str, int]] = set()
    for classifier in Classifier.objects.filter(active=True, file__isnull=False).defer("card"):
        if images and (classifier.task == Task.FIELD_PATTERN) == (kind == "field"):
            record = record_in(classifier)
            known = images if record is None else compress(images, was_seen(images, record))
            seen.update((classifier.task, image.pk) for image in known)
    return seen


def _answers(level: str, location: str, locations: list[str]) -> Answers:
    answers: Answers = {
        Task.TISSUE_LEVEL: level,
        Task.TISSUE_LOCATION: location,
        Task.FIELD_PATTERN: set(filter(None, map(pattern_of, locations))),
    }
    return {task: answer for task, answer in answers.items() if answer}
