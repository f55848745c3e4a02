"""The linear model and the network."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from imaging.learning.examples import Examples
from imaging.learning.graph import Graph

HIDDEN_LAYERS = (200, 200)
PAPER_EPOCHS = 200
# The default network stops after about this many rows, or after these epochs, whichever is first.
ROWS_SEEN, MOST_EPOCHS, LEAST_EPOCHS = 150_000, 25, 3
# Least squares on labels of 0 and 1 has a quarter of the slope of a logistic model.
_TO_LOGIT = 4.0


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
        """For layers that were fitted by least squares."""
        last_weights, last_bias = _TO_LOGIT * self.weights[-1], _TO_LOGIT * (self.biases[-1] - 0.5)
        return Layers([*self.weights[:-1], last_weights], [*self.biases[:-1], last_bias])


def fit_linear(examples: Examples, *, shrinkage: float) -> Layers:
    """Ridge regression. `shrinkage` is per image and feature, since cells are not independent."""
    weights, targets = examples.balanced_weights().astype(np.float32), examples.row_labels.astype(np.float32)
    rows, width = examples.values.shape
    mean, prior, root = weights @ examples.values / rows, weights @ targets / rows, np.sqrt(weights)[:, None]
    centred = examples.values - mean
    centred *= root
    penalty = shrinkage * width * rows / len(examples.sizes)
    scatter = (centred.T @ centred).astype(float) + penalty * np.eye(width)
    slopes = solve(scatter, centred.T @ (root * (targets - prior)), assume_a="pos").astype(np.float32)
    return Layers([slopes], [prior - mean @ slopes]).as_logits()


def fit_network(examples: Examples, *, seed: int) -> Layers:
    """Adam on cross-entropy, with weight decay."""
    epochs = int(np.clip(ROWS_SEEN / len(examples.values), LEAST_EPOCHS, MOST_EPOCHS))
    batch = int(np.clip(len(examples.values) // 8, 1, 200))
    return _trained(MLPClassifier(alpha=batch / 200, batch_size=batch), examples, epochs, seed)


def fit_paper_network(examples: Examples, *, seed: int) -> Layers:
    """Adam on squared error, for 200 epochs."""
    return _trained(MLPRegressor(alpha=0), examples, PAPER_EPOCHS, seed).as_logits()


def _trained(network: MLPClassifier | MLPRegressor, examples: Examples, epochs: int, seed: int) -> Layers:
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
