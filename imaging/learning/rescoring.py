"""Puts trained classifiers' answers in place of the built-in scorer's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.learning.model_file import Model
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS


def rescored(score: CoreScore, features: Sequence[FeatureSet], models: Mapping[str, Model]) -> CoreScore:
    """`models` are by task. Where the scorer finds no stain that it can place, there is no location."""
    if model := models.get("tissue-level"):
        levels = _probabilities(model, features, LEVELS)
        score = replace(
            score,
            level=LEVELS[levels.argmax()],
            level_score=float(levels @ np.arange(len(LEVELS))),
            level_probabilities=levels,
            intensity="",
            quantity="",
        )
    if score.level == LEVELS[0]:
        return replace(score, location="", location_probabilities=None)
    if score.location and (model := models.get("tissue-location")):
        places = _probabilities(model, features, TISSUE_LOCATIONS)
        return replace(score, location=TISSUE_LOCATIONS[places.argmax()], location_probabilities=places)
    return score


def _probabilities(model: Model, features: Sequence[FeatureSet], classes: Sequence[str]) -> np.ndarray:
    known = dict(zip(model.classes, model.predict(model.pick(features) or features[0])[0], strict=True))
    return np.array([known.get(name, 0) for name in classes])
