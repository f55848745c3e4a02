"""Each paper's comparison of methods, on the user's data. Every method gets the same images and folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from atlas.models import Analysis, Task
from atlas.training.cards import decimal, percent, words
from atlas.training.dataset import TrainingSet, gather
from atlas.training.request import FEATURES, UNITS, TrainingRequest
from atlas.training.service import recipe_for
from atlas.training.stored_rows import families_for
from atlas.work.jobs import Progress, no_progress
from imaging.learning.evaluation import cross_validate, held_out_masks
from imaging.learning.metrics import score_cells, score_images
from imaging.learning.pipeline import scaled
from imaging.learning.selection import rank_features
from imaging.tissue.paper import fit_gaussian_baseline
from imaging.vocabulary import LEVELS

PUBLISHED = {"svm": "SVM", "forest": "RF", "network": "DNN"}
OWN = {"linear": "Linear", "network": "Network", "blend": "Blend"}
RANKED_FEATURES = 16

Scores = dict[str, Any]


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
    request = replace(request, classes=replace(request, method="paper").resolved().classes)
    methods, comparison = list(_methods(request, features)), Comparison()
    gathered: dict[tuple[str, ...], TrainingSet] = {}
    for done, (name, method) in enumerate(methods):
        families = tuple(families_for(method))
        if families not in gathered:
            gathered = {
                families: gather(method, progress=lambda _, text, at=done / len(methods): progress(at, text))
            }  # type: ignore[misc]
        progress(done / len(methods), f"Cross-validating {name}")
        training_set = gathered[families]
        rows = cross_validate(training_set.examples, recipe_for(method), folds=request.folds)
        if method.unit in ("cell", "voting"):
            comparison.scores[f"{name}, cell"] = score_cells(training_set.examples, rows)
            name += ", voting"
        comparison.scores[name] = score_images(training_set.examples, rows)
    comparison.notes = training_set.notes
    if request.task == Task.FIELD_PATTERN:
        comparison.tables.append(_by_class(comparison.scores))
    else:
        comparison.scores |= _simple_methods(request.resolved())
    ranked = replace(
        request, method="paper", unit="field" if request.task == Task.FIELD_PATTERN else ""
    ).resolved()
    comparison.tables += [_overall(comparison.scores, request), _rankings(gather(ranked), request.seed)]
    return comparison


def _methods(request: TrainingRequest, features: Sequence[str]) -> Iterator[tuple[str, TrainingRequest]]:
    """Those that share their features come together, so that one training set is held at a time."""
    of_fields = request.task == Task.FIELD_PATTERN
    for kind, unit in product(features, ["field", "voting"] if of_fields else UNITS[request.task]):
        for method, learners in (("paper", PUBLISHED), ("default", OWN)):
            for learner, name in learners.items():
                deep = kind != "measured"
                # Cells with a field's deep features are no published method, so one learner shows them.
                if deep and unit == "voting" and learner != "blend":
                    continue
                label = name + f" on {FEATURES[kind]}" * deep + (f", {unit}" if unit != "voting" else "")
                own_unit = "cell" if unit == "voting" and method == "paper" else unit
                yield (
                    label,
                    replace(request, method=method, learner=learner, features=kind, unit=own_unit).resolved(),
                )


def _simple_methods(request: TrainingRequest) -> dict[str, Scores]:
    """The second paper's two Gaussian baselines, and the built-in scorer, which needs no training."""
    training_set = gather(request, families=["baseline"])
    examples, scores = training_set.examples, {}
    axis = "level" if request.task == Task.TISSUE_LEVEL else "location"
    for statistic in ("protein_fraction", "intensity") if axis == "level" else ():
        levels, rows = (
            np.array(examples.classes)[examples.labels.argmax(axis=1)],
            np.empty((len(examples.sizes), len(LEVELS))),
        )
        for held in held_out_masks(examples, folds=request.folds, seed=request.seed):
            seen, unseen = (
                replace(training_set.layout, values=examples.values[part]) for part in (~held, held)
            )
            rows[held] = fit_gaussian_baseline(
                seen, levels[~held].tolist(), statistic=statistic
            ).probabilities(unseen)  # type: ignore[arg-type]
        scores[f"Gaussians of {words(statistic)}"] = score_images(
            examples, rows[:, [*map(LEVELS.index, examples.classes)]]
        )
    measured = Analysis.objects.only("measurements").in_bulk(training_set.analysis_ids)
    answers = [measured[pk].measurements[f"{axis}_probabilities"] for pk in training_set.analysis_ids]
    rows = np.array([[answer.get(name, 0) for name in examples.classes] for answer in answers]) + 1e-9
    return scores | {"Built-in scorer": score_images(examples, rows / rows.sum(axis=1, keepdims=True))}


def _by_class(scores: dict[str, Scores]) -> Table:
    """The first paper's Table 1."""
    shown = [
        f"{learner}, {unit}" for learner in ("SVM", "RF", "Blend") for unit in ("field", "cell", "voting")
    ]
    shown = [name for name in shown if name in scores] or list(scores)
    counted = {
        "Fields": scores[shown[0]],
        "Cells": next(own for name, own in scores.items() if name.endswith("cell")),
    }
    rows = [
        [words(row["name"])]
        + [f"{own['per_class'][index]['count']:,}" for own in counted.values()]
        + [percent(scores[name]["per_class"][index]["recall"]) for name in shown]
        for index, row in enumerate(scores[shown[0]]["per_class"])
    ]
    overall = [
        *(f"{own['count']:,}" for own in counted.values()),
        *(percent(scores[name]["accuracy"]) for name in shown),
    ]
    return Table("Recall by class", ["Class", *counted, *shown], [*rows, ["Overall accuracy", *overall]])


def _overall(scores: dict[str, Scores], request: TrainingRequest) -> Table:
    first = next(iter(scores.values()))
    figures = {"Accuracy": ("accuracy", percent)} | (
        {"Top-1": ("top_1", percent)} if first["multi_label"] else {}
    )
    figures |= {"Recall": ("macro_recall", decimal), "Precision": ("macro_precision", decimal)}
    figures |= {"F1": ("macro_f1", decimal), "AUC": ("macro_auc", decimal)}
    named = scores | {
        f"Always {words(first['majority']['label'])}": first["majority"] | {"count": first["count"]}
    }
    rows = [
        [name, f"{own['count']:,}", *(write(own.get(key)) for key, write in figures.values())]
        + [" to ".join(map(decimal, own.get("intervals", {}).get("macro_f1", ())))]
        for name, own in named.items()
    ]
    title = f"Every method, in {request.folds} folds by protein (macro averages)"
    return Table(title, ["Method", "Examples", *figures, "F1, 95% interval"], rows)


def _rankings(training_set: TrainingSet, seed: int) -> Table:
    """The first paper's Table 2. It describes all the data, and no score depends on it."""
    scaling, examples = scaled(training_set.examples)
    by_forest, by_sda = (
        rank_features(examples, selection=name, seed=seed).tolist() for name in ("forest", "sda")
    )
    shown = dict.fromkeys(by_forest[:RANKED_FEATURES] + by_sda[: RANKED_FEATURES // 4])
    rows = [
        [*(str(own.index(column) + 1) if column in own else "" for own in (by_forest, by_sda))]
        + [training_set.layout.names[scaling.columns[column]]]
        for column in shown
    ]
    return Table(
        f"Features by rank (SDA kept {len(by_sda)} of {len(training_set.layout.names):,})",
        ["RF", "SDA", "Feature"],
        rows,
    )
