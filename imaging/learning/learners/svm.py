"""The RBF support vector machine, with class weights."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.svm import SVC

from imaging.learning.examples import Examples
from imaging.learning.graph import Graph

_CHUNK = 2048
# The margin given to a class that always wins or loses, as when the training rows lack it.
_SURE = 3.0
_TO_LOGIT = 2.0


@dataclass(frozen=True)
class Margins:
    """`coefficients` is support vectors x classes x contests. A class scores its worst contest."""

    vectors: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    gamma: float

    def scores(self, values: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK]
            distances = (chunk**2).sum(axis=1)[:, None] - 2 * chunk @ self.vectors.T + self._lengths
            kernel = np.exp((-self.gamma * distances).clip(-50, 0))
            parts.append((np.tensordot(kernel, self.coefficients, 1) + self.intercepts).min(axis=2))
        return _TO_LOGIT * np.vstack(parts)

    def write(self, graph: Graph, source: str) -> str:
        rest = graph.add("Gemm", source, self.vectors, self._lengths, transB=1, alpha=-2.0)
        distances = graph.add("Add", rest, graph.add("ReduceSumSquare", source, axes=[1]))
        kernel = graph.add("Exp", graph.add("Clip", graph.add("Mul", distances, -self.gamma), -50.0, 0.0))
        flat = self.coefficients.reshape(len(self.vectors), -1)
        margins = graph.add("Gemm", kernel, flat, self.intercepts.ravel())
        by_class = graph.add("Reshape", margins, [-1, *self.intercepts.shape])
        return graph.add("Mul", graph.add("ReduceMin", by_class, axes=[2], keepdims=0), _TO_LOGIT)

    @property
    def _lengths(self) -> np.ndarray:
        return (self.vectors**2).sum(axis=1)


def svm_grid(width: int) -> list[dict[str, Any]]:
    """The last two are the first paper's values, which it may have swapped."""
    searched = [{"cost": cost, "gamma": scale / width} for cost in (1.0, 8.0, 64.0) for scale in (1, 0.2, 4)]
    return [*searched, {"cost": 64.0, "gamma": 0.25}, {"cost": 0.25, "gamma": 64.0}]


def fit_svm(examples: Examples, *, cost: float, gamma: float) -> Margins:
    """One against one, as in LIBSVM; with several labels an image, each class against the rest."""
    machine = SVC(C=cost, gamma=gamma, class_weight="balanced", cache_size=300)
    fit = _against_the_rest if examples.multi_label else _against_each_other
    coefficients, intercepts = fit(machine, examples)
    used = np.abs(coefficients).sum(axis=(1, 2)) > 0
    used[0] = True  # A graph cannot hold an empty matrix.
    return Margins(examples.values[used], coefficients[used], intercepts.astype(np.float32), gamma)


def _against_the_rest(machine: SVC, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    labels = examples.row_labels
    coefficients = np.zeros((*labels.shape, 1), np.float32)
    intercepts = np.where(labels[0], _SURE, -_SURE)[:, None]
    for column in np.flatnonzero(labels.any(axis=0) & ~labels.all(axis=0)):
        machine.fit(examples.values, labels[:, column], examples.weights)
        coefficients[machine.support_, column, 0] = machine.dual_coef_[0]
        intercepts[column] = machine.intercept_
    return coefficients, intercepts


def _against_each_other(machine: SVC, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    rows, classes = examples.row_labels.shape
    truth, present = examples.row_labels.argmax(axis=1), examples.row_labels.any(axis=0)
    coefficients = np.zeros((rows, classes, classes), np.float32)
    intercepts = np.tile(np.where(present, _SURE, -_SURE)[:, None], classes)
    if present.sum() > 1:
        machine.fit(examples.values, truth, examples.weights)
        # With two classes alone, scikit-learn reverses LIBSVM's signs.
        sign = -1 if present.sum() == 2 else 1
        contests = combinations(enumerate(machine.classes_), 2)
        for ((i, first), (j, second)), intercept in zip(contests, machine.intercept_, strict=True):
            for own, row in ((first, j - 1), (second, i)):
                mine = truth[machine.support_] == own
                coefficients[machine.support_[mine], first, second] = sign * machine.dual_coef_[row, mine]
            coefficients[:, second, first] = -coefficients[:, first, second]
            intercepts[first, second], intercepts[second, first] = sign * intercept, -sign * intercept
    return coefficients, intercepts
