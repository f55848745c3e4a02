"""The learners: ridge regression, networks, the SVM and forests, all fitted by scikit-learn.

Each takes scaled examples and returns a `Scorer`, which scores every class on about the scale of a logit
and can write itself as ONNX.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Protocol

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC

from imaging.learning.examples import Examples

type Learner = Callable[[Examples], Scorer]

HIDDEN_LAYERS = (200, 200)
PAPER_EPOCHS = 200
# The default network stops after about this many rows, or after these epochs, whichever is first.
ROWS_SEEN, MAX_EPOCHS, MIN_EPOCHS = 150_000, 25, 3
# Least squares on labels of 0 and 1 has a quarter of the slope of a logistic model.
_REGRESSION_TO_LOGIT = 4.0

_KERNEL_ROWS = 2048
# The margin given to a class that always wins or loses, as when the training rows lack it.
_FIXED_MARGIN = 3.0
_MARGIN_TO_LOGIT = 2.0

# A tree sees at most this many rows, which bounds the time and the size of the file.
FOREST_ROWS, EXTRA_TREE_ROWS = 30_000, 2_500
EXTRA_TREES = 100
# Added to a share of the votes, so that its logarithm is finite.
_FLOOR = 0.02


class Graph:
    """Builds an ONNX graph from features to probabilities, in operators that every ONNX Runtime has."""

    INPUT = "features"

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Returns the name of the result. An input is such a name, or a constant array."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def finish(self, result: str, *, features: int, classes: int) -> onnx.ModelProto:
        nodes = [*self._nodes, helper.make_node("Identity", [result], ["probabilities"])]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])]
            for name, width in ((self.INPUT, features), ("probabilities", classes))
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        graph = helper.make_graph(nodes, "classifier", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


class Scorer(Protocol):
    """A fitted learner. `scores` maps rows x features to rows x classes; `write` adds the same to a graph."""

    def scores(self, values: np.ndarray) -> np.ndarray: ...

    def write(self, graph: Graph, source: str) -> str: ...


@dataclass(frozen=True)
class Layers:
    """Dense layers with a ReLU between each two."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def scores(self, values: np.ndarray) -> np.ndarray:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (np.maximum(values, 0) if depth else values) @ weights + bias
        return values

    def write(self, graph: Graph, source: str) -> str:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            source = graph.add("Gemm", graph.add("Relu", source) if depth else source, weights, bias)
        return source

    def as_logits(self) -> Layers:
        """Rescales outputs that were fitted by least squares to labels of 0 and 1."""
        last_weights = _REGRESSION_TO_LOGIT * self.weights[-1]
        last_bias = _REGRESSION_TO_LOGIT * (self.biases[-1] - 0.5)
        return Layers([*self.weights[:-1], last_weights], [*self.biases[:-1], last_bias])


def fit_linear(examples: Examples, *, shrinkage: float) -> Layers:
    """Ridge regression with class weights. `shrinkage` is per image and feature, since cells correlate."""
    rows, width = examples.values.shape
    ridge = Ridge(alpha=shrinkage * width * rows / len(examples.sizes))
    ridge.fit(examples.values, examples.row_labels.astype(np.float32), examples.balanced_weights())
    return Layers([ridge.coef_.T], [ridge.intercept_]).as_logits()


def fit_network(examples: Examples, *, seed: int) -> Layers:
    """Adam on cross-entropy, with weight decay."""
    epochs = int(np.clip(ROWS_SEEN / len(examples.values), MIN_EPOCHS, MAX_EPOCHS))
    batch = int(np.clip(len(examples.values) // 8, 1, 200))
    return _fit_layers(MLPClassifier(alpha=batch / 200, batch_size=batch), examples, epochs, seed)


def fit_paper_network(examples: Examples, *, seed: int) -> Layers:
    """Adam on squared error, for 200 epochs."""
    return _fit_layers(MLPRegressor(alpha=0), examples, PAPER_EPOCHS, seed).as_logits()


def _fit_layers(network: MLPClassifier | MLPRegressor, examples: Examples, epochs: int, seed: int) -> Layers:
    network.set_params(
        hidden_layer_sizes=HIDDEN_LAYERS, max_iter=epochs, n_iter_no_change=epochs, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn swallows Ctrl-C, and would hand back a half-trained network.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            network.fit(examples.values, examples.row_labels.astype(np.float32), examples.weights)
        except UserWarning:
            raise KeyboardInterrupt from None
    return Layers(network.coefs_, network.intercepts_)


@dataclass(frozen=True)
class SupportVectors:
    """An RBF SVM. `coefficients` is vectors x classes x opponents; a class scores its smallest margin."""

    vectors: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    gamma: float

    def scores(self, values: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(values), _KERNEL_ROWS):
            chunk = values[start : start + _KERNEL_ROWS]
            distances = (chunk**2).sum(axis=1)[:, None] - 2 * chunk @ self.vectors.T + self._lengths
            kernel = np.exp((-self.gamma * distances).clip(-50, 0))
            parts.append((np.tensordot(kernel, self.coefficients, 1) + self.intercepts).min(axis=2))
        return _MARGIN_TO_LOGIT * np.vstack(parts)

    def write(self, graph: Graph, source: str) -> str:
        rest = graph.add("Gemm", source, self.vectors, self._lengths, transB=1, alpha=-2.0)
        distances = graph.add("Add", rest, graph.add("ReduceSumSquare", source, axes=[1]))
        kernel = graph.add("Exp", graph.add("Clip", graph.add("Mul", distances, -self.gamma), -50.0, 0.0))
        flat = self.coefficients.reshape(len(self.vectors), -1)
        margins = graph.add("Gemm", kernel, flat, self.intercepts.ravel())
        by_class = graph.add("Reshape", margins, [-1, *self.intercepts.shape])
        return graph.add("Mul", graph.add("ReduceMin", by_class, axes=[2], keepdims=0), _MARGIN_TO_LOGIT)

    @property
    def _lengths(self) -> np.ndarray:
        return (self.vectors**2).sum(axis=1)


def svm_grid(width: int) -> list[dict[str, Any]]:
    """The last two are the first paper's C and gamma both ways round, as it may have swapped them."""
    searched = [{"cost": cost, "gamma": scale / width} for cost in (1.0, 8.0, 64.0) for scale in (1, 0.2, 4)]
    return [*searched, {"cost": 64.0, "gamma": 0.25}, {"cost": 0.25, "gamma": 64.0}]


def fit_svm(examples: Examples, *, cost: float, gamma: float) -> SupportVectors:
    """An RBF SVM with class weights: one-vs-one as in LIBSVM, or one-vs-rest for multi-label examples."""
    machine = SVC(C=cost, gamma=gamma, class_weight="balanced", cache_size=300)
    fit = _one_vs_rest if examples.multi_label else _one_vs_one
    coefficients, intercepts = fit(machine, examples)
    used = np.abs(coefficients).sum(axis=(1, 2)) > 0
    used[0] = True  # A graph cannot hold an empty matrix.
    return SupportVectors(examples.values[used], coefficients[used], intercepts.astype(np.float32), gamma)


def _one_vs_rest(machine: SVC, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    labels = examples.row_labels
    coefficients = np.zeros((*labels.shape, 1), np.float32)
    intercepts = np.where(labels[0], _FIXED_MARGIN, -_FIXED_MARGIN)[:, None]
    for column in np.flatnonzero(labels.any(axis=0) & ~labels.all(axis=0)):
        machine.fit(examples.values, labels[:, column], examples.weights)
        coefficients[machine.support_, column, 0] = machine.dual_coef_[0]
        intercepts[column] = machine.intercept_
    return coefficients, intercepts


def _one_vs_one(machine: SVC, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    rows, classes = examples.row_labels.shape
    truth, present = examples.row_labels.argmax(axis=1), examples.row_labels.any(axis=0)
    coefficients = np.zeros((rows, classes, classes), np.float32)
    intercepts = np.tile(np.where(present, _FIXED_MARGIN, -_FIXED_MARGIN)[:, None], classes)
    if present.sum() > 1:
        machine.fit(examples.values, truth, examples.weights)
        # With two classes alone, scikit-learn reverses LIBSVM's signs.
        sign = -1 if present.sum() == 2 else 1
        pairs = combinations(enumerate(machine.classes_), 2)
        for ((i, first), (j, second)), intercept in zip(pairs, machine.intercept_, strict=True):
            for own, row in ((first, j - 1), (second, i)):
                mine = truth[machine.support_] == own
                coefficients[machine.support_[mine], first, second] = sign * machine.dual_coef_[row, mine]
            coefficients[:, second, first] = -coefficients[:, first, second]
            intercepts[first, second], intercepts[second, first] = sign * intercept, -sign * intercept
    return coefficients, intercepts


@dataclass(frozen=True)
class Trees:
    """A fitted forest. `present` lists the classes that it has columns for."""

    forest: Any
    present: np.ndarray
    classes: int
    multi_label: bool

    def scores(self, values: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(values), self.classes))
        predict = self.forest.predict if self.multi_label else self.forest.predict_proba
        shares[:, self.present] = predict(values)
        return np.log(shares + _FLOOR) - (np.log(1 + _FLOOR - shares) if self.multi_label else 0)

    def write(self, graph: Graph, source: str) -> str:
        lists: dict[str, list[Any]] = defaultdict(list)
        for number, estimator in enumerate(self.forest.estimators_):
            for name, values in self._attributes(estimator.tree_, number).items():
                lists[name] += values.tolist()
        shares = graph.add(
            "TreeEnsembleRegressor", source, domain="ai.onnx.ml", n_targets=self.classes, **lists
        )
        scores = graph.add("Log", graph.add("Add", shares, _FLOOR))
        if self.multi_label:
            return graph.add("Sub", scores, graph.add("Log", graph.add("Sub", 1 + _FLOOR, shares)))
        return scores

    def _attributes(self, tree: Any, number: int) -> dict[str, np.ndarray]:
        leaf, shares = tree.children_left < 0, tree.value.reshape(tree.node_count, -1)
        nodes, columns = np.nonzero(shares * leaf[:, None])
        # Rounding a threshold up to float32 would send a value that equals the result the wrong way.
        threshold = tree.threshold.astype(np.float32)
        np.nextafter(threshold, np.float32(-np.inf), out=threshold, where=threshold > tree.threshold)
        return {
            "nodes_treeids": np.full(tree.node_count, number),
            "nodes_nodeids": np.arange(tree.node_count),
            "nodes_modes": np.array([b"BRANCH_LEQ", b"LEAF"], object)[leaf.astype(int)],
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": threshold,
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            "target_treeids": np.full(len(nodes), number),
            "target_nodeids": nodes,
            "target_ids": self.present[columns],
            "target_weights": shares[nodes, columns] / len(self.forest.estimators_),
        }


def fit_forest(examples: Examples, *, trees: int, split_features: int, seed: int) -> Trees:
    """A random forest. Multi-label examples get regression trees, which split 0/1 labels as Gini does."""
    kind = ensemble.RandomForestRegressor if examples.multi_label else ensemble.RandomForestClassifier
    forest = kind(trees, max_features=min(split_features, examples.values.shape[1]), random_state=seed)
    return _fit_trees(forest, examples, FOREST_ROWS)


def fit_extra_trees(examples: Examples, *, seed: int) -> Trees:
    kind = ensemble.ExtraTreesRegressor if examples.multi_label else ensemble.ExtraTreesClassifier
    forest = kind(EXTRA_TREES, max_features="sqrt", min_samples_leaf=2, random_state=seed)
    return _fit_trees(forest, examples, EXTRA_TREE_ROWS)


def _fit_trees(forest: Any, examples: Examples, max_rows: int) -> Trees:
    labels = examples.row_labels
    if len(labels) > max_rows:
        forest.set_params(bootstrap=True, max_samples=max_rows)
    targets = labels.astype(float) if examples.multi_label else labels.argmax(axis=1)
    forest.fit(np.asfortranarray(examples.values), targets, examples.weights)
    present = np.arange(labels.shape[1]) if examples.multi_label else forest.classes_
    return Trees(forest, present, labels.shape[1], examples.multi_label)
