"""Fits one classifier: scaling, feature selection, tuning and calibration, from its training set alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from scipy.optimize import minimize
from scipy.special import expit, softmax

from imaging.learning.examples import ColumnSets, Examples, drop_channels, grouped_folds, vote
from imaging.learning.learners import (
    Graph,
    Learner,
    Scorer,
    fit_extra_trees,
    fit_forest,
    fit_linear,
    fit_network,
    fit_paper_network,
    fit_svm,
    svm_grid,
)
from imaging.learning.model_file import ModelError
from imaging.learning.selection import counts_to_try, rank_features

PAPER_TREES, PAPER_SPLIT_FEATURES = 500, 11
# The SVM's time grows with the square of its rows, so its grid is searched on this many.
SEARCH_ROWS = 2000
# The cells of a field are much alike, and a crowded field must not outweigh the others.
MAX_CELLS_PER_FIELD = 12

# A learner, with the settings to choose among.
type Search = tuple[Callable[..., Scorer], list[dict[str, Any]]]

_MAX_SCALED = 4.0
_CHUNK = 2048

# Weak priors towards equal slopes and no offsets, which matter only with few examples.
_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 0.25
_TINY = 1e-9

INNER_FOLDS = 3
# Folds are used until this many images have been held out: more would cost time and change little.
ENOUGH_IMAGES = 500


class TrainingError(ModelError):
    """No classifier can be trained on these examples."""


@dataclass(frozen=True)
class Recipe:
    """Training settings. `learner` and `selection` are keys of the tables in `choices`.

    `paper` takes the published settings. `by_row` calibrates single cells instead of their vote.
    `searches_trees` picks the forest's size by grid search, as the second paper does.
    `dropout_columns` are the sets of features for channel dropout.
    """

    learner: str = "blend"
    selection: str = "none"
    paper: bool = False
    by_row: bool = False
    searches_trees: bool = False
    seed: int = 0
    dropout_columns: ColumnSets = ()


@dataclass(frozen=True)
class FittedPipeline:
    """`scaling.columns` are the features that it uses. `settings` are what tuning chose."""

    scaling: Scaling
    scorers: list[Scorer]
    calibration: Calibration
    settings: dict[str, float]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Probabilities (rows x classes), from unscaled values of all the features (rows x features)."""
        scaled = self.scaling.apply(values)
        return self.calibration.apply(np.array([scorer.scores(scaled) for scorer in self.scorers]))

    def as_graph(self) -> onnx.ModelProto:
        graph = Graph()
        scaled = self.scaling.write(graph)
        result = self.calibration.write(graph, [scorer.write(graph, scaled) for scorer in self.scorers])
        return graph.finish(result, features=len(self.scaling.columns), classes=len(self.calibration.offsets))


def fit(examples: Examples, recipe: Recipe) -> FittedPipeline:
    """Inner cross-validation chooses the features and settings, and gives the scores for calibration."""
    scaling, examples = scale_examples(
        drop_channels(examples.capped(MAX_CELLS_PER_FIELD, recipe.seed), recipe.dropout_columns, recipe.seed)
    )
    if len(np.unique(examples.groups)) < 2:
        raise TrainingError("A fold has too few proteins to train on: add proteins, or use more folds")
    inner = InnerFolds.of(examples, seed=recipe.seed)
    if recipe.selection != "none":
        columns, inner = _select(examples, inner, recipe)
        scaling, examples = scaling.narrowed(columns), examples.with_columns(columns)
    scorers, held_out, chosen = [], [], dict[str, float]()
    for search in _searches(recipe, examples.values.shape[1]):
        settings, scores = _tune(search, inner, recipe)
        scorers.append(search[0](examples, **settings))
        held_out.append(scores)
        chosen |= settings
    return FittedPipeline(scaling, scorers, inner.calibrate(held_out, by_row=recipe.by_row)[0], chosen)


def scale_examples(examples: Examples) -> tuple[Scaling, Examples]:
    scaling = Scaling.fit(examples.values)
    if not len(scaling.columns):
        raise TrainingError("Every image has the same features, so there is nothing to learn from")
    return scaling, replace(examples, values=scaling.apply(examples.values))


def _select(examples: Examples, inner: InnerFolds, recipe: Recipe) -> tuple[np.ndarray, InnerFolds]:
    """The best columns. Their number is tuned with the SVM if that is the learner, else with ridge."""
    rank = partial(rank_features, selection=recipe.selection.replace("auto", "sda"), seed=recipe.seed)
    ranking, rankings = rank(examples), [rank(training) for training, _ in inner.splits]
    # Nothing is ranked in a split whose training rows are all alike.
    rankings = [own if len(own) else ranking[:1] for own in rankings]
    small = inner.subsampled(SEARCH_ROWS, recipe.seed)
    width = examples.values.shape[1]

    def loss(count: int | None) -> float:
        folds = small.with_columns([own[:count] for own in rankings]) if count else small
        svm = partial(fit_svm, **svm_grid(count or width)[0])
        evaluator = svm if recipe.learner == "svm" else partial(fit_linear, shrinkage=0.1)
        return folds.calibrate([folds.scores(evaluator)], by_row=recipe.by_row)[1]

    # On a few images, a ranking is mostly noise, and every feature does better.
    count = min([*counts_to_try(len(ranking)), *[None] * (recipe.selection == "auto")], key=loss)
    if count is None:
        return np.arange(width), inner
    return ranking[:count], inner.with_columns([own[:count] for own in rankings])


def _searches(recipe: Recipe, width: int) -> list[Search]:
    linear = fit_linear, [{"shrinkage": shrinkage} for shrinkage in (1.0, 0.1)]
    network: Search = partial(fit_paper_network if recipe.paper else fit_network, seed=recipe.seed), [{}]
    split_features = PAPER_SPLIT_FEATURES if recipe.paper and not recipe.searches_trees else math.isqrt(width)
    sizes = (50, 100, 200) if recipe.searches_trees else (PAPER_TREES if recipe.paper else 200,)
    forests = [{"trees": trees, "split_features": min(split_features, width)} for trees in sizes]
    searches: dict[str, list[Search]] = {
        "blend": [linear, (partial(fit_extra_trees, seed=recipe.seed), [{}]), network],
        "svm": [(fit_svm, svm_grid(width))],
        "forest": [(partial(fit_forest, seed=recipe.seed), forests)],
        "network": [network],
        "linear": [linear],
    }
    return searches[recipe.learner]


def _tune(search: Search, inner: InnerFolds, recipe: Recipe) -> tuple[dict[str, Any], np.ndarray]:
    """The settings with the least held-out loss, and their held-out scores."""
    learner, grid = search
    folds = inner.subsampled(SEARCH_ROWS, recipe.seed) if learner is fit_svm else inner
    tried = [(settings, folds.scores(partial(learner, **settings))) for settings in grid]
    settings, scores = min(tried, key=lambda pair: folds.calibrate([pair[1]], by_row=recipe.by_row)[1])
    return settings, scores if folds is inner else inner.scores(partial(learner, **settings))


@dataclass(frozen=True)
class Scaling:
    """The asinh of the standard score, which shortens long tails. A missing value becomes the mean.

    `columns` are those that vary among the training rows; the rest are dropped.
    """

    columns: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Scaling:
        count, total, squares = np.zeros((3, values.shape[1]))
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK].astype(float)
            known = np.isfinite(chunk)
            chunk[~known] = 0
            count += known.sum(axis=0)
            total += chunk.sum(axis=0)
            squares += np.einsum("ij,ij->j", chunk, chunk)
        mean = total / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        columns = np.flatnonzero(spread > 1e-6 * np.abs(mean) + 1e-20)
        return cls(columns, mean[columns].astype(np.float32), spread[columns].astype(np.float32))

    def narrowed(self, kept: np.ndarray) -> Scaling:
        return Scaling(self.columns[kept], self.mean[kept], self.spread[kept])

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = values.take(self.columns, axis=1).astype(np.float32, copy=False)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return np.arcsinh(scaled, out=scaled).clip(-_MAX_SCALED, _MAX_SCALED, out=scaled)

    def write(self, graph: Graph) -> str:
        """The graph's input holds `columns` alone."""
        standard = graph.add("Div", graph.add("Sub", graph.INPUT, self.mean), self.spread)
        filled = graph.add("Where", graph.add("IsNaN", standard), 0.0, standard)
        return graph.add("Clip", graph.add("Asinh", filled), -_MAX_SCALED, _MAX_SCALED)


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
    row_share = (weights / np.add.reduceat(weights, sizes.cumsum() - sizes).repeat(sizes))[:, None]
    start = np.concatenate([np.full(learners, 1 / learners), np.zeros(classes)])
    priors = np.concatenate([np.full(learners, _SLOPE_PRIOR), np.full(classes, _OFFSET_PRIOR)])

    def unpacked(parameters: np.ndarray) -> Calibration:
        return Calibration(parameters[:learners], parameters[learners:], held_out.multi_label)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        rows = unpacked(parameters).apply(scores)
        votes = vote(rows, weights, sizes)
        likelihood = np.where(labels, votes, 1 - votes if held_out.multi_label else 1) + _TINY
        # The chain rule: by_x is the derivative of the loss with respect to x.
        by_vote = np.where(labels, -1, int(held_out.multi_label)) / likelihood
        by_log_row = row_share * by_vote.repeat(sizes, axis=0) * rows
        by_logit = by_log_row - rows * (by_log_row if held_out.multi_label else by_log_row.sum(1)[:, None])
        gradient = np.concatenate([np.tensordot(scores, by_logit, 2), by_logit.sum(axis=0)])
        from_prior = parameters - start
        return -np.log(likelihood).sum() + priors @ from_prior**2 / 2, gradient + priors * from_prior

    bounds = [(0, None)] * learners + [(None, None)] * classes
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return unpacked(best.x), float(best.fun)


@dataclass(frozen=True)
class InnerFolds:
    """Cross-validation within a training set, as pairs of training and held-out examples."""

    splits: list[tuple[Examples, Examples]]

    @classmethod
    def of(cls, examples: Examples, *, seed: int) -> InnerFolds:
        fold_of = grouped_folds(examples.labels, examples.groups, folds=INNER_FOLDS, seed=seed)
        used = [fold for fold in np.unique(fold_of) if (fold_of < fold).sum() < ENOUGH_IMAGES]
        return cls([(examples.subset(fold_of != fold), examples.subset(fold_of == fold)) for fold in used])

    def with_columns(self, columns: Sequence[np.ndarray]) -> InnerFolds:
        """`columns` has an entry per split, because each split ranks the features on its own rows."""
        pairs = zip(self.splits, columns, strict=True)
        return InnerFolds(
            [(training.with_columns(own), held.with_columns(own)) for (training, held), own in pairs]
        )

    def subsampled(self, rows: int, seed: int) -> InnerFolds:
        return InnerFolds(
            [(training.subsampled(rows, seed), held.subsampled(rows, seed)) for training, held in self.splits]
        )

    def scores(self, learner: Learner) -> np.ndarray:
        parts = [learner(training).scores(held.values) for training, held in self.splits]
        return np.vstack(parts, dtype=float)

    def calibrate(self, scores: Sequence[np.ndarray], *, by_row: bool) -> tuple[Calibration, float]:
        """The calibration of these learners' scores, and its loss."""
        parts = [held for _, held in self.splits]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("weights", "sizes", "labels", "groups")
        }
        held_out = replace(parts[0], values=scores[0], **joined)
        return fit_calibration(np.array(scores), held_out.as_single_rows() if by_row else held_out)
