"""Fits one classifier: scaling, selection, tuning and calibration, all from the examples that it is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from imaging.learning.calibration import Calibration
from imaging.learning.channel_dropout import ColumnSets, hide
from imaging.learning.examples import Examples
from imaging.learning.graph import Graph
from imaging.learning.inner_folds import InnerFolds
from imaging.learning.learners.base import Scorer
from imaging.learning.learners.dense import fit_linear, fit_network, fit_paper_network
from imaging.learning.learners.svm import fit_svm, svm_grid
from imaging.learning.learners.trees import fit_extra_trees, fit_forest
from imaging.learning.model_file import ModelError
from imaging.learning.scaling import Scaling
from imaging.learning.selection import counts_to_try, rank_features

PAPER_TREES, PAPER_SPLIT_FEATURES = 500, 11
# The SVM's time grows with the square of its rows, so its grid is searched on this many.
SEARCH_ROWS = 2000
# The cells of a field are much alike, and a crowded field must not outweigh the others.
MOST_CELLS_PER_FIELD = 12

# A learner, with the settings to choose among.
Search = tuple[Callable[..., Scorer], list[dict[str, Any]]]


class TrainingError(ModelError):
    """The examples cannot be learnt from. The message says why."""


@dataclass(frozen=True)
class Recipe:
    """`paper` takes the published settings. `by_row` calibrates single cells, not their vote.

    `searches_trees` picks the forest's size by grid search, as the second paper does.
    `hidden` are sets of features that some training images go without.
    """

    learner: str = "blend"
    selection: str = "none"
    paper: bool = False
    by_row: bool = False
    searches_trees: bool = False
    seed: int = 0
    hidden: ColumnSets = ()


@dataclass(frozen=True)
class Fitted:
    """`scaling.columns` are the features that it uses. `settings` are what tuning chose."""

    scaling: Scaling
    scorers: list[Scorer]
    calibration: Calibration
    settings: dict[str, float]

    def predict(self, values: np.ndarray) -> np.ndarray:
        scaled = self.scaling.apply(values)
        return self.calibration.apply(np.array([scorer.scores(scaled) for scorer in self.scorers]))

    def as_graph(self) -> onnx.ModelProto:
        graph = Graph()
        scaled = self.scaling.write(graph)
        result = self.calibration.write(graph, [scorer.write(graph, scaled) for scorer in self.scorers])
        return graph.finish(result, features=len(self.scaling.columns), classes=len(self.calibration.offsets))


def fit(examples: Examples, recipe: Recipe) -> Fitted:
    scaling, examples = scaled(
        hide(examples.capped(MOST_CELLS_PER_FIELD, recipe.seed), recipe.hidden, recipe.seed)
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
    return Fitted(scaling, scorers, inner.calibrate(held_out, by_row=recipe.by_row)[0], chosen)


def scaled(examples: Examples) -> tuple[Scaling, Examples]:
    scaling = Scaling.fit(examples.values)
    if not len(scaling.columns):
        raise TrainingError("Every image has the same features, so there is nothing to learn from")
    return scaling, replace(examples, values=scaling.apply(examples.values))


def _searches(recipe: Recipe, width: int) -> list[Search]:
    linear = fit_linear, [{"shrinkage": shrinkage} for shrinkage in (1.0, 0.1)]
    network = (
        partial(fit_paper_network if recipe.paper else fit_network, seed=recipe.seed),
        [dict[str, Any]()],
    )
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


def _select(examples: Examples, inner: InnerFolds, recipe: Recipe) -> tuple[np.ndarray, InnerFolds]:
    """The best columns. The SVM judges their number for itself, and the linear model for the rest."""
    rank = partial(rank_features, selection=recipe.selection.replace("auto", "sda"), seed=recipe.seed)
    ranking, rankings = rank(examples), [rank(seen) for seen, _ in inner.splits]
    # Nothing is ranked in a split whose training rows are all alike.
    rankings = [own if len(own) else ranking[:1] for own in rankings]
    small = inner.thinned(SEARCH_ROWS, recipe.seed)

    width = examples.values.shape[1]

    def loss(count: int | None) -> float:
        folds = small.with_columns([own[:count] for own in rankings]) if count else small
        svm = partial(fit_svm, **svm_grid(count or width)[0])
        judge = svm if recipe.learner == "svm" else partial(fit_linear, shrinkage=0.1)
        return folds.calibrate([folds.scores(judge)], by_row=recipe.by_row)[1]

    # On a few images, a ranking is mostly noise, and every feature does better.
    count = min([*counts_to_try(len(ranking)), *[None] * (recipe.selection == "auto")], key=loss)
    if count is None:
        return np.arange(width), inner
    return ranking[:count], inner.with_columns([own[:count] for own in rankings])


def _tune(search: Search, inner: InnerFolds, recipe: Recipe) -> tuple[dict[str, Any], np.ndarray]:
    """The settings with the least held-out loss, and their held-out scores."""
    learner, grid = search
    folds = inner.thinned(SEARCH_ROWS, recipe.seed) if learner is fit_svm else inner
    tried = [(settings, folds.scores(partial(learner, **settings))) for settings in grid]
    settings, scores = min(tried, key=lambda pair: folds.calibrate([pair[1]], by_row=recipe.by_row)[1])
    return settings, scores if folds is inner else inner.scores(partial(learner, **settings))
