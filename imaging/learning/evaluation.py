"""Grouped cross-validation, and scores of its predictions with bootstrap intervals over proteins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from imaging.fluorescence.pattern_calls import call_confidence, called_classes
from imaging.learning.examples import Examples, grouped_folds, groups_per_class, vote
from imaging.learning.pipeline import FittedPipeline, Recipe, fit

RESAMPLES = 1000
_BINS = 10
_CURVE_POINTS = 50


@dataclass(frozen=True)
class Fold:
    """`held` is a mask over the images that `fitted` has not seen."""

    held: np.ndarray
    fitted: FittedPipeline


def held_out_masks(examples: Examples, *, folds: int, seed: int) -> Iterator[np.ndarray]:
    fold_of = grouped_folds(examples.labels, examples.groups, folds=folds, seed=seed)
    return (fold_of == fold for fold in np.unique(fold_of))


def cross_validate(
    examples: Examples, recipe: Recipe, *, folds: int, on_fold: Callable[[Fold], None] = lambda fold: None
) -> np.ndarray:
    """Out-of-fold probabilities (rows x classes). Each fold is fitted on its training images alone."""
    probabilities = np.empty((len(examples.values), len(examples.classes)))
    for held in held_out_masks(examples, folds=folds, seed=recipe.seed):
        fitted, rows = fit(examples.subset(~held), recipe), examples.rows_of(held)
        probabilities[rows] = fitted.predict(examples.values[rows])
        on_fold(Fold(held, fitted))
    return probabilities


def score_cells(examples: Examples, rows: np.ndarray) -> dict[str, Any]:
    """As `score_images`, with every cell scored against its image's labels."""
    return score_images(examples.as_single_rows(), rows)


def score_images(examples: Examples, rows: np.ndarray) -> dict[str, Any]:
    """The scores of a classifier's card, as JSON, from held-out probabilities (rows x classes).

    An image's prediction is the vote of its rows. Multi-label accuracy needs every label right.
    """
    probabilities = vote(rows, examples.weights, examples.sizes)
    labels, groups = examples.labels, examples.groups
    classes, multi_label = examples.classes, examples.multi_label
    called = called_classes(probabilities, multi_label=multi_label)
    right = (called == labels).all(axis=1)
    hits, predicted, counts = (called & labels).sum(axis=0), called.sum(axis=0), labels.sum(axis=0)
    precision, recall, f1 = hits / np.maximum(predicted, 1), hits / counts, 2 * hits / (predicted + counts)
    aucs = [
        None if truth.all() else float(roc_auc_score(truth, column))
        for truth, column in zip(labels.T, probabilities.T, strict=True)
    ]
    known_aucs = [auc for auc in aucs if auc is not None]
    # For single labels, calibration is judged on the predicted class alone.
    counted = np.ones_like(called) if multi_label else called
    bins = _calibration(probabilities[counted], labels[counted])
    resampled = resampled_scores(called, labels, groups)
    columns = {"count": counts, "proteins": groups_per_class(labels, groups), "auc": np.array(aucs, object)}
    columns |= {"precision": precision, "recall": recall, "f1": f1}
    return {
        "multi_label": multi_label,
        "count": len(labels),
        "accuracy": float(right.mean()),
        "top_1": float(labels[np.arange(len(labels)), probabilities.argmax(axis=1)].mean()),
        "macro_f1": float(f1.mean()),
        "macro_precision": float(precision.mean()),
        "macro_recall": float(recall.mean()),
        "macro_auc": float(np.mean(known_aucs)) if known_aucs else None,
        "calibration_error": sum(row["count"] * abs(row["predicted"] - row["observed"]) for row in bins)
        / int(counted.sum()),
        "intervals": {
            name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in resampled.items()
        },
        "majority": _majority(labels, classes),
        "per_class": [
            {"name": name} | {key: values.tolist()[index] for key, values in columns.items()}
            for index, name in enumerate(classes)
        ],
        "confusion": _confusion(called, labels, multi_label),
        "calibration": bins,
        "precision_recall": _precision_recall(
            call_confidence(probabilities, called, multi_label=multi_label), right
        ),
    }


def macro_f1(hits: np.ndarray, predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean F1 over the classes (the last axis) that have examples."""
    f1 = 2 * hits / np.maximum(predicted + counts, 1)
    return f1.sum(axis=-1) / np.maximum((counts > 0).sum(axis=-1), 1)


def resampled_scores(called: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy and macro F1 in each bootstrap sample of the groups. The same groups give the same samples."""
    member = np.unique(groups, return_inverse=True)[1]
    size = member.max() + 1
    per_image = np.column_stack(
        [np.ones(len(labels)), (called == labels).all(axis=1), called & labels, called, labels]
    )
    per_group = np.zeros((size, per_image.shape[1]))
    np.add.at(per_group, member, per_image)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    totals = np.array([draw @ per_group for draw in draws])
    return {"accuracy": totals[:, 1] / totals[:, 0], "macro_f1": macro_f1(*np.hsplit(totals[:, 2:], 3))}


def _majority(labels: np.ndarray, classes: tuple[str, ...]) -> dict[str, Any]:
    commonest = int(labels.sum(axis=0).argmax())
    has_it = labels[:, commonest]
    return {
        "label": classes[commonest],
        "accuracy": float((has_it & (labels.sum(axis=1) == 1)).mean()),
        "top_1": float(has_it.mean()),
        "macro_f1": float(2 * has_it.sum() / (len(labels) + has_it.sum()) / len(classes)),
        "macro_auc": 0.5,
    }


def _confusion(called: np.ndarray, labels: np.ndarray, multi_label: bool) -> list[list[int]]:
    """A missed label counts under each class that was wrongly predicted, or else in an extra column."""
    missed, wrong = (labels & ~called).astype(int), (called & ~labels).astype(int)
    matrix = missed.T @ wrong + np.diag((called & labels).sum(axis=0))
    return (np.column_stack([matrix, missed.T @ ~wrong.any(axis=1)]) if multi_label else matrix).tolist()


def _calibration(probabilities: np.ndarray, observed: np.ndarray) -> list[dict[str, float]]:
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    return [
        {
            "predicted": float(probabilities[bins == index].mean()),
            "observed": float(observed[bins == index].mean()),
            "count": int((bins == index).sum()),
        }
        for index in np.unique(bins)
    ]


def _precision_recall(confidence: np.ndarray, right: np.ndarray) -> list[dict[str, float]]:
    """Images of equal confidence are kept or dropped together, so that their order cannot matter."""
    ordered = np.sort(confidence)[::-1]
    cuts = np.unique(ordered[-(-np.arange(1, _CURVE_POINTS + 1) * len(ordered) // _CURVE_POINTS) - 1])[::-1]
    return [
        {
            "confidence": float(cut),
            "recall": float((confidence >= cut).mean()),
            "precision": float(right[confidence >= cut].mean()),
        }
        for cut in cuts
    ]
