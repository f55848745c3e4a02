"""Cross-validates every method on the user's data. All get the same images and the same folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import get_args

import numpy as np

from atlas.errors import InputError
from atlas.models import Analysis, Task
from atlas.training.cards import words
from atlas.training.dataset import TrainingSet, gather
from atlas.training.method_tables import Scores, Table, by_class, feature_ranks, overall
from atlas.training.request import FEATURES, UNITS, TrainingRequest
from atlas.training.service import recipe_for
from atlas.training.stored_rows import families_for
from atlas.work.progress import Progress, no_progress, part_of
from imaging.learning.evaluation import cross_validate, held_out_masks
from imaging.learning.families import check_installed
from imaging.learning.metrics import score_cells, score_images
from imaging.tissue.paper.baselines import Statistic, fit_gaussian_baseline
from imaging.vocabulary import LEVELS

PUBLISHED = {"svm": "SVM", "forest": "RF", "network": "DNN"}
OWN = {"linear": "Linear", "network": "Network", "blend": "Blend"}


@dataclass
class Comparison:
    """`scores` are by the method's name, as in a card."""

    tables: list[Table] = field(default_factory=list)
    scores: dict[str, Scores] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def compare_methods(
    request: TrainingRequest, *, features: Sequence[str] = ("measured",), progress: Progress = no_progress
) -> Comparison:
    """The request gives the task, classes, cohort, folds and seed. The classes default to the paper's."""
    of_fields = request.task == Task.FIELD_PATTERN
    published = replace(request, method="paper", unit="field" if of_fields else "").resolved()
    methods = dict(_methods(replace(request, classes=published.classes), features))
    check_installed([family for method in methods.values() for family in families_for(method)])
    families, training_set = families_for(published), gather(published)
    comparison, ranks = Comparison(notes=training_set.notes), feature_ranks(training_set, request.seed)
    for done, (name, method) in enumerate(methods.items()):
        step = part_of(progress, done / len(methods), (done + 1) / len(methods))
        if families_for(method) != families:
            families, training_set = families_for(method), gather(method, progress=step)
        step(0, f"Cross-validating {name}")
        rows = cross_validate(
            training_set.examples, recipe_for(method, training_set.layout), folds=request.folds
        )
        if method.unit in ("cell", "voting"):
            comparison.scores[f"{name}, cell"] = score_cells(training_set.examples, rows)
            name += ", voting"
        comparison.scores[name] = score_images(training_set.examples, rows)
    if of_fields:
        comparison.tables.append(by_class(comparison.scores))
    else:
        comparison.scores |= _simple_methods(published)
    folds = min(request.folds, len(np.unique(training_set.examples.groups)))
    comparison.tables += [overall(comparison.scores, folds), ranks]
    return comparison


def _methods(request: TrainingRequest, features: Sequence[str]) -> Iterator[tuple[str, TrainingRequest]]:
    """Those that share their features come together, so that one training set is held at a time."""
    units = ["field", "voting"] if request.task == Task.FIELD_PATTERN else list(UNITS[request.task])
    for kind, unit, method in product(features, units, ("paper", "default")):
        deep = kind != "measured"
        for learner, name in (PUBLISHED if method == "paper" else OWN).items():
            # With a network's features, the default learner stands for all that were not published.
            if deep and learner != "blend" and (method == "default" or unit == "voting"):
                continue
            label = name + f" on {FEATURES[kind]}" * deep + f", {unit}" * (unit != "voting")
            own_unit = "cell" if unit == "voting" and method == "paper" else unit
            yield (
                label,
                replace(request, method=method, learner=learner, features=kind, unit=own_unit).resolved(),
            )


def _simple_methods(request: TrainingRequest) -> dict[str, Scores]:
    """The built-in scorer, which needs no training, and the second paper's two Gaussian baselines."""
    training_set = gather(request, families=["baseline"])
    examples, axis = training_set.examples, request.task.removeprefix("tissue-")
    measured = Analysis.objects.only("measurements").in_bulk(training_set.analysis_ids)
    answers = [measured[pk].measurements[f"{axis}_probabilities"] for pk in training_set.analysis_ids]
    rows = np.array([[answer.get(name, 0) for name in examples.classes] for answer in answers]) + 1e-9
    held_out = {"Built-in scorer": rows / rows.sum(axis=1, keepdims=True)}
    for statistic in get_args(Statistic) if axis == "level" else ():
        held_out[f"Gaussians of {words(statistic)}"] = _gaussian_votes(training_set, statistic, request)
    return {name: score_images(examples, rows) for name, rows in held_out.items()}


def _gaussian_votes(training_set: TrainingSet, statistic: Statistic, request: TrainingRequest) -> np.ndarray:
    examples = training_set.examples
    levels = np.array(examples.classes)[examples.labels.argmax(axis=1)]
    votes = np.empty((len(levels), len(LEVELS)))
    for held in held_out_masks(examples, folds=request.folds, seed=request.seed):
        seen, unseen = (replace(training_set.layout, values=examples.values[part]) for part in (~held, held))
        try:
            baseline = fit_gaussian_baseline(seen, levels[~held].tolist(), statistic=statistic)
        except ValueError as error:
            raise InputError(f"In one fold: {error}") from error
        votes[held] = baseline.probabilities(unseen)
    return votes[:, [LEVELS.index(level) for level in examples.classes]]
