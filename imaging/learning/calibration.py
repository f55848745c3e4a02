"""Turns learners' scores into probabilities that come true as often as they say."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from imaging.learning.examples import Examples, vote
from imaging.learning.graph import Graph

# Weak priors, which decide only where there are few examples: the learners count alike, with no offset.
_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 0.25
_TINY = 1e-9


@dataclass(frozen=True)
class Calibration:
    """Logits are the learners' scores times `slopes`, summed, plus an offset for each class."""

    slopes: np.ndarray
    offsets: np.ndarray
    multi_label: bool

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """`scores` is learners x rows x classes."""
        logits = np.tensordot(self.slopes, scores, 1) + self.offsets
        return expit(logits) if self.multi_label else softmax(logits, axis=1)

    def write(self, graph: Graph, scores: list[str]) -> str:
        terms = [graph.add("Mul", score, slope) for score, slope in zip(scores, self.slopes, strict=True)]
        logits = graph.add("Add", graph.add("Sum", *terms), self.offsets)
        return graph.add("Sigmoid" if self.multi_label else "Softmax", logits)


def fit_calibration(scores: np.ndarray, held_out: Examples) -> tuple[Calibration, float]:
    """Maximises the likelihood of each image's vote. Also returns the loss, by which settings are compared.

    `scores` (learners x rows x classes) must come from learners that did not see `held_out`.
    """
    learners, _, classes = scores.shape
    labels, weights, sizes = held_out.labels, held_out.weights, held_out.sizes
    say = (weights / np.add.reduceat(weights, sizes.cumsum() - sizes).repeat(sizes))[:, None]
    start = np.concatenate([np.full(learners, 1 / learners), np.zeros(classes)])
    priors = np.concatenate([np.full(learners, _SLOPE_PRIOR), np.full(classes, _OFFSET_PRIOR)])

    def unpacked(parameters: np.ndarray) -> Calibration:
        return Calibration(parameters[:learners], parameters[learners:], held_out.multi_label)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        rows = unpacked(parameters).apply(scores)
        votes = vote(rows, weights, sizes)
        likelihood = np.where(labels, votes, 1 - votes if held_out.multi_label else 1) + _TINY
        by_vote = np.where(labels, -1, int(held_out.multi_label)) / likelihood
        pull = say * by_vote.repeat(sizes, axis=0) * rows
        by_logit = pull * (1 - rows) if held_out.multi_label else pull - rows * pull.sum(axis=1)[:, None]
        gradient = np.concatenate([np.tensordot(scores, by_logit, 2), by_logit.sum(axis=0)])
        away = parameters - start
        return -np.log(likelihood).sum() + priors @ away**2 / 2, gradient + priors * away

    bounds = [(0, None)] * learners + [(None, None)] * classes
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return unpacked(best.x), float(best.fun)
