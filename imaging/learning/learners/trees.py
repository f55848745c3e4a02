"""Random forests and extra trees."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble

from imaging.learning.examples import Examples
from imaging.learning.graph import Graph

# A tree sees at most this many rows, which bounds the time and the size of the file.
FOREST_ROWS, EXTRA_TREE_ROWS = 30_000, 2_500
EXTRA_TREES = 100
# Added to a share of the votes, so that its logarithm is finite.
_FLOOR = 0.02


@dataclass(frozen=True)
class Trees:
    """`present` lists the classes that the forest has columns for."""

    forest: Any
    present: np.ndarray
    classes: int
    multi_label: bool

    def scores(self, values: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(values), self.classes))
        shares[:, self.present] = (self.forest.predict if self.multi_label else self.forest.predict_proba)(
            values
        )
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
        threshold = np.where(
            threshold > tree.threshold, np.nextafter(threshold, np.float32(-np.inf)), threshold
        )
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
    """Regression trees on labels of 0 and 1 split just as Gini does, and take several labels a row."""
    kind = ensemble.RandomForestRegressor if examples.multi_label else ensemble.RandomForestClassifier
    forest = kind(trees, max_features=min(split_features, examples.values.shape[1]), random_state=seed)
    return _grown(forest, examples, FOREST_ROWS)


def fit_extra_trees(examples: Examples, *, seed: int) -> Trees:
    kind = ensemble.ExtraTreesRegressor if examples.multi_label else ensemble.ExtraTreesClassifier
    forest = kind(EXTRA_TREES, max_features="sqrt", min_samples_leaf=2, random_state=seed)
    return _grown(forest, examples, EXTRA_TREE_ROWS)


def _grown(forest: Any, examples: Examples, most_rows: int) -> Trees:
    labels = examples.row_labels
    if len(labels) > most_rows:
        forest.set_params(bootstrap=True, max_samples=most_rows)
    targets = labels.astype(float) if examples.multi_label else labels.argmax(axis=1)
    forest.fit(np.asfortranarray(examples.values), targets, examples.weights)
    present = np.arange(labels.shape[1]) if examples.multi_label else forest.classes_
    return Trees(forest, present, labels.shape[1], examples.multi_label)
