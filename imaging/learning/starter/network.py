"""A small multi-label network in NumPy, trained on bags of cells that share their labels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

LIMIT = 4.0


@dataclass(frozen=True)
class Scaling:
    """Tames long tails with asinh, then standardises. What is missing is 0, and `flagged` columns say so."""

    unit: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    flagged: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, flagged: np.ndarray) -> Scaling:
        unit = np.nanmedian(abs(values), axis=0) / 2 + 1e-3
        tamed = np.arcsinh(values / unit)
        return cls(unit, np.nanmean(tamed, axis=0), np.nanstd(tamed, axis=0) + 1e-3, flagged)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return np.clip((np.arcsinh(values / self.unit) - self.centre) / self.spread, -LIMIT, LIMIT)

    def fill(self, standard: np.ndarray) -> np.ndarray:
        missing = np.isnan(standard)
        return np.hstack([np.where(missing, 0, standard), missing[:, self.flagged]])


class Network:
    """Fully connected ReLU layers with dropout, optimised by AdamW."""

    def __init__(self, widths: tuple[int, ...], random: np.random.Generator) -> None:
        self.weights = [
            random.standard_normal((inputs, outputs), np.float32) * np.float32(inputs**-0.5)
            for inputs, outputs in pairwise(widths)
        ]
        self.biases = [np.zeros(outputs, np.float32) for outputs in widths[1:]]
        self._random = random
        self._momenta = [
            (np.zeros_like(array), np.zeros_like(array)) for array in (*self.weights, *self.biases)
        ]

    def activations(self, inputs: np.ndarray, dropout: float = 0) -> list[np.ndarray]:
        """Each layer's input, and last the logits."""
        layers = [inputs]
        for weights, bias in zip(self.weights, self.biases, strict=True):
            if dropout:
                kept = self._random.random(layers[-1].shape, np.float32) > dropout
                layers[-1] = layers[-1] * kept / (1 - dropout)
            output = layers[-1] @ weights + bias
            layers.append(output if weights is self.weights[-1] else np.maximum(output, 0))
        return layers

    def learn(
        self,
        bags: np.ndarray,
        labels: np.ndarray,
        *,
        rate: float,
        dropout: float,
        decay: float,
        bag_share: float,
    ) -> None:
        """One step on `bags` (bags, cells, inputs).

        The loss is partly each cell's, and partly that of the bag's mean logit, which lets the cells
        that show a pattern speak for those that do not.
        """
        *inputs, logits = self.activations(bags.reshape(-1, bags.shape[2]), dropout)
        logits = logits.reshape(*bags.shape[:2], -1)
        guesses = (1 - bag_share) * expit(logits) + bag_share * expit(logits.mean(axis=1, keepdims=True))
        error = (guesses - labels[:, None]).reshape(len(inputs[0]), -1) / len(inputs[0])
        weight_gradients: list[np.ndarray] = []
        bias_gradients: list[np.ndarray] = []
        for layer in reversed(range(len(inputs))):
            weight_gradients.insert(0, inputs[layer].T @ error)
            bias_gradients.insert(0, error.sum(axis=0))
            if layer:
                error = error @ self.weights[layer].T * (inputs[layer] > 0) / (1 - dropout)
        arrays, gradients = (*self.weights, *self.biases), (*weight_gradients, *bias_gradients)
        for array, gradient, (mean, square) in zip(arrays, gradients, self._momenta, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-16 - square)
            array -= rate * mean / np.sqrt(square)
        for weights in self.weights:
            weights *= 1 - rate * decay
