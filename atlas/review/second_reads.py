"""Blind second reads: which image to read next, and how far the readers agree beyond chance."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

import numpy as np
from django.db.models import Exists, F, OuterRef, QuerySet

from atlas.analysis.classifiers import record_in, was_seen
from atlas.models import Classifier, Prediction, Review, Task, User
from atlas.models.kinds import KINDS, ImageKind
from imaging.vocabulary import pattern_of

MODEL = "the model"
LATEST_READS = 1000
_GRADED = (Review.Decision.ACCEPT, Review.Decision.CORRECT)
# Ids times a constant, modulo a prime, give a fixed order that looks random.
_SHUFFLE, _PRIME = 48271, 65537

type Answers = dict[str, Any]  # By task: a level, a location or a set of patterns.


@dataclass(frozen=True)
class Agreement:
    """`same` is the share of identical answers. `kappa` is None if both readers only ever give one answer."""

    images: int
    same: float
    kappa: float | None


@dataclass(frozen=True)
class Comparison:
    readers: tuple[str, str]
    task: Task
    agreement: Agreement


def graded_agreement(pairs: Sequence[tuple[str, str]], scale: Sequence[str]) -> Agreement:
    """Kappa with quadratic weights (Cohen 1968), for pairs of answers on an ordered scale."""
    counts = np.zeros((len(scale), len(scale)))
    for first, second in pairs:
        counts[scale.index(first), scale.index(second)] += 1
    observed = counts / len(pairs)
    by_chance = np.outer(observed.sum(axis=1), observed.sum(axis=0))
    cost = np.subtract.outer(range(len(scale)), range(len(scale))) ** 2
    return Agreement(
        len(pairs), float(observed.trace()), _kappa((cost * observed).sum(), (cost * by_chance).sum())
    )


def pooled_agreement(
    pairs: Sequence[tuple[Collection[str], Collection[str]]], classes: Sequence[str]
) -> Agreement:
    """Kappa for pairs of sets of classes, pooled over the yes-or-no decisions on each class.

    Each class has its own chance agreement.
    """
    first, second = (
        np.array([[name in pair[side] for name in classes] for pair in pairs]) for side in (0, 1)
    )
    p, q = first.mean(axis=0), second.mean(axis=0)
    same = float((first == second).all(axis=1).mean())
    return Agreement(len(pairs), same, _kappa((first != second).mean(), (p * (1 - q) + q * (1 - p)).mean()))


def _kappa(observed_disagreement: float, chance_disagreement: float) -> float | None:
    return float(1 - observed_disagreement / chance_disagreement) if chance_disagreement else None


def awaiting_second_read(reader: User, kind: ImageKind) -> QuerySet[Any]:
    """Images that someone else has graded and this reader has never judged, in a fixed shuffled order."""
    judged = Review.objects.filter(author=reader, **{kind.name: OuterRef("pk")})
    graded = kind.objects.current().filter(review__decision__in=_GRADED, analysis__isnull=False)
    return graded.filter(~Exists(judged)).order_by(F("pk") * _SHUFFLE % _PRIME, "pk")


def compare_readers() -> list[Comparison]:
    """Compares each pair of curators, and each curator with the model, on the latest second reads.

    A decision was made with the prediction in view, so only blind reads are compared with the model.
    """
    pairs: dict[tuple[str, str, str], list[tuple[Any, Any]]] = defaultdict(list)
    for kind in KINDS:
        for decided, blind, predicted in _readings(kind):
            readers = sorted((decided | blind).items())
            for (first, said), (second, also_said) in (
                *combinations(readers, 2),
                *((reading, (MODEL, predicted)) for reading in blind.items()),
            ):
                for task in said.keys() & also_said.keys():
                    pairs[first, second, task].append((said[task], also_said[task]))
    comparisons = []
    for (first, second, name), answers in sorted(pairs.items()):
        measure = pooled_agreement if name == Task.FIELD_PATTERN else graded_agreement
        comparisons.append(Comparison((first, second), Task(name), measure(answers, Task(name).classes)))
    return comparisons


def _readings(kind: ImageKind) -> Iterator[tuple[dict[str, Answers], dict[str, Answers], Answers]]:
    """For each image: the decision in force and the blind reads, by author, and the prediction."""
    columns = (kind.name, "author__username", "level", "location", "locations")
    reads = Review.objects.filter(decision=Review.Decision.SECOND_READ, **{f"{kind}__isnull": False})
    blind: dict[int, dict[str, Answers]] = defaultdict(dict)
    for image, author, *labels in reads.order_by("-pk").values_list(*columns)[:LATEST_READS]:
        blind[image][author] = _answers(*labels)  # A reader's first answer is the blind one.
    images = list(kind.objects.filter(pk__in=list(blind)).values_list("review", "analysis"))
    in_force = Review.objects.filter(pk__in=[review for review, _ in images], decision__in=_GRADED)
    decided = {
        image: {author: _answers(*labels)} for image, author, *labels in in_force.values_list(*columns)
    }
    predicted = _predictions(kind, [analysis for _, analysis in images])
    for image, by_author in blind.items():
        yield decided.get(image, {}), by_author, predicted[image]


def _predictions(kind: ImageKind, analyses: list[int]) -> dict[int, Answers]:
    """The active classifiers' answers, except on the images that they were trained on."""
    answers = Prediction.objects.filter(classifier__active=True, analysis__in=analyses).exclude(label="")
    images = list(kind.objects.filter(analysis__in=analyses))
    seen: set[tuple[str, int]] = set()
    for classifier in Classifier.objects.filter(active=True, file__isnull=False).defer("card"):
        if images and classifier.task in kind.tasks:
            record = record_in(classifier)  # Without a record, it may have been trained on any image.
            known = images if record is None else compress(images, was_seen(images, record))
            seen.update((classifier.task, image.pk) for image in known)
    predicted: dict[int, Answers] = defaultdict(dict)
    columns = (f"analysis__{kind}", "classifier__task", "label", "out_of_fold")
    for pk, task, label, out_of_fold in answers.values_list(*columns):
        if out_of_fold or (task, pk) not in seen:
            predicted[pk][task] = set(label.split(";")) if task == Task.FIELD_PATTERN else label
    return predicted


def _answers(level: str, location: str, locations: list[str]) -> Answers:
    answers: Answers = {
        Task.TISSUE_LEVEL: level,
        Task.TISSUE_LOCATION: location,
        Task.FIELD_PATTERN: set(filter(None, map(pattern_of, locations))),
    }
    return {task: answer for task, answer in answers.items() if answer}
