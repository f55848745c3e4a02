"""Replaces the built-in scorer's answers with those of trained classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.learning.model_file import Model
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS


def rescored(score: CoreScore, features: Sequence[FeatureSet], models: Mapping[str, Model]) -> CoreScore:
    """`models` are by task. A core that the scorer gives no location keeps none."""
    if model := models.get("tissue-level"):
        score = score.with_levels(_probabilities(model, features, LEVELS))
    if score.location and (model := models.get("tissue-location")):
        score = replace(score, location_probabilities=_probabilities(model, features, TISSUE_LOCATIONS))
    return score


def _probabilities(model: Model, features: Sequence[FeatureSet], classes: Sequence[str]) -> np.ndarray:
    known = dict(zip(model.classes, model.predict(model.pick(features) or features[0])[0], strict=True))
    return np.array([known.get(name, 0) for name in classes])
