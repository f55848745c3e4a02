"""Cross-validates every method on the same images and folds, and makes the papers' tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, get_args

import numpy as np

from atlas.errors import InputError
from atlas.models import Analysis
from atlas.models.kinds import FIELD
from atlas.training.cards import decimal, percent, words
from atlas.training.dataset import TrainingSet, families_for, gather_training_set
from atlas.training.request import FEATURES, UNITS, TrainingRequest
from atlas.training.service import recipe_for
from atlas.work.progress import Progress, no_progress, part_of
from imaging.learning.evaluation import cross_validate, held_out_masks, score_cells, score_images
from imaging.learning.families import check_installed
from imaging.learning.pipeline import scale_examples
from imaging.learning.selection import rank_features
from imaging.tissue.paper.baselines import Statistic, fit_gaussian_baseline
from imaging.vocabulary import LEVELS

PUBLISHED = {"svm": "SVM", "forest": "RF", "network": "DNN"}
OWN = {"linear": "Linear", "network": "Network", "blend": "Blend"}

BEST_BY_FOREST, BEST_BY_SDA = 16, 4
_FIGURES = {
    "Accuracy": ("accuracy", percent),
    "Top-1": ("top_1", percent),
    "Recall": ("macro_recall", decimal),
    "Precision": ("macro_precision", decimal),
    "F1": ("macro_f1", decimal),
    "AUC": ("macro_auc", decimal),
}

type Scores = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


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
    of_fields = request.kind is FIELD
    published = replace(request, method="paper", unit="field" if of_fields else "").resolved()
    methods = dict(_methods(replace(request, classes=published.classes), features))
    check_installed([family for method in methods.values() for family in families_for(method)])
    families, training_set = families_for(published), gather_training_set(published)
    comparison, ranks = Comparison(notes=training_set.notes), _rank_table(training_set, request.seed)
    for done, (name, method) in enumerate(methods.items()):
        step = part_of(progress, done / len(methods), (done + 1) / len(methods))
        if families_for(method) != families:
            families, training_set = families_for(method), gather_training_set(method, progress=step)
        step(0, f"Cross-validating {name}")
        rows = cross_validate(
            training_set.examples, recipe_for(method, training_set.layout), folds=training_set.folds
        )
        if method.unit in ("cell", "voting"):
            comparison.scores[f"{name}, cell"] = score_cells(training_set.examples, rows)
            name += ", voting"
        comparison.scores[name] = score_images(training_set.examples, rows)
    if of_fields:
        comparison.tables.append(_recall_table(comparison.scores))
    else:
        comparison.scores |= _baseline_scores(published)
    comparison.tables += [_overall_table(comparison.scores, training_set.folds), ranks]
    return comparison


def _methods(request: TrainingRequest, features: Sequence[str]) -> Iterator[tuple[str, TrainingRequest]]:
    """Names and requests, grouped by their features so that one training set is in memory at a time."""
    units = ["field", "voting"] if request.kind is FIELD else list(UNITS[request.task])
    for kind, unit, method in product(features, units, ("paper", "default")):
        deep = kind != "measured"
        for learner, name in (PUBLISHED if method == "paper" else OWN).items():
            # With a network's features, the default learner stands for all that were not published.
            if deep and learner != "blend" and (method == "default" or unit == "voting"):
                continue
            label = name + f" on {FEATURES[kind]}" * deep + f", {unit}" * (unit != "voting")
            own_unit = "cell" if unit == "voting" and method == "paper" else unit
            variant = replace(request, method=method, learner=learner, features=kind, unit=own_unit)
            yield label, variant.resolved()


def _baseline_scores(request: TrainingRequest) -> dict[str, Scores]:
    """The built-in scorer, which needs no training, and the second paper's two Gaussian baselines."""
    training_set = gather_training_set(request, families=["baseline"])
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
    for held in held_out_masks(examples, folds=training_set.folds, seed=request.seed):
        seen, unseen = (replace(training_set.layout, values=examples.values[part]) for part in (~held, held))
        try:
            baseline = fit_gaussian_baseline(seen, levels[~held].tolist(), statistic=statistic)
        except ValueError as error:
            raise InputError(f"In one fold: {error}") from error
        votes[held] = baseline.probabilities(unseen)
    return votes[:, [LEVELS.index(level) for level in examples.classes]]


def _recall_table(scores: dict[str, Scores]) -> Table:
    """The first paper's Table 1, with the default learner beside it."""
    shown = [
        f"{learner}, {unit}" for learner in ("SVM", "RF", "Blend") for unit in ("field", "cell", "voting")
    ]
    counted = scores["SVM, field"], scores["SVM, cell"]
    rows = [
        [
            words(row["name"]),
            *(f"{own['per_class'][index]['count']:,}" for own in counted),
            *(percent(scores[name]["per_class"][index]["recall"]) for name in shown),
        ]
        for index, row in enumerate(counted[0]["per_class"])
    ]
    accuracies = [percent(scores[name]["accuracy"]) for name in shown]
    rows.append(["Overall accuracy", *(f"{own['count']:,}" for own in counted), *accuracies])
    return Table("Recall by class", ["Class", "Fields", "Cells", *shown], rows)


def _overall_table(scores: dict[str, Scores], folds: int) -> Table:
    """The second paper's Figure 5a, with every other method."""
    first = next(iter(scores.values()))
    figures = {name: figure for name, figure in _FIGURES.items() if first["multi_label"] or name != "Top-1"}
    majority = {f"Always {words(first['majority']['label'])}": first["majority"] | {"count": first["count"]}}
    rows = [
        [
            name,
            f"{own['count']:,}",
            *(write(own.get(key)) for key, write in figures.values()),
            " to ".join(map(decimal, own.get("intervals", {}).get("macro_f1", ()))),
        ]
        for name, own in (scores | majority).items()
    ]
    title = f"Every method, in {folds} folds by protein (macro averages)"
    return Table(title, ["Method", "Examples", *figures, "F1, 95% interval"], rows)


def _rank_table(training_set: TrainingSet, seed: int) -> Table:
    """The first paper's Table 2. It describes all the data, and no score depends on it."""
    scaling, examples = scale_examples(training_set.examples)
    names = [training_set.layout.names[column] for column in scaling.columns]
    forest, sda = (
        {
            names[column]: str(rank)
            for rank, column in enumerate(rank_features(examples, selection=way, seed=seed), 1)
        }
        for way in ("forest", "sda")
    )
    shown = dict.fromkeys([*list(forest)[:BEST_BY_FOREST], *list(sda)[:BEST_BY_SDA]])
    rows = [[forest.get(name, ""), sda.get(name, ""), name] for name in shown]
    return Table(f"Features by rank (SDA kept {len(sda)} of {len(names):,})", ["RF", "SDA", "Feature"], rows)
