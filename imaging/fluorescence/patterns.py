"""Classifies the cells of a field from their features, and combines them into one call."""

from functools import cache
from importlib.resources import files

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.pattern_calls import PatternCall, make_call, mean_and_spread
from imaging.learning.model_file import Model, ModelError
from imaging.vocabulary import PATTERNS

__all__ = ["STARTER_FILE", "TASK", "PatternCall", "cell_weights", "classify_field", "starter_model"]

TASK = "field-pattern"
STARTER_FILE = "field-pattern.onnx"
BORDER_WEIGHT = 0.4


@cache
def starter_model() -> Model:
    return Model.from_bytes((files("imaging.learning.starter") / STARTER_FILE).read_bytes())


def cell_weights(on_border: np.ndarray) -> np.ndarray:
    """A cell cut by the border shows only part of its pattern, so it has less say."""
    return np.where(on_border, BORDER_WEIGHT, 1.0)


def classify_field(
    cell_features: FeatureSet, *, on_border: np.ndarray, model: Model | None = None
) -> tuple[np.ndarray, PatternCall]:
    """Each cell's probabilities (cells x PATTERNS), and the field's call."""
    model = model or starter_model()
    if model.task != TASK or not set(model.classes) <= set(PATTERNS):
        raise ModelError(f"The model {model.name} ({model.task}) does not predict the patterns of fields.")
    if not len(cell_features.values):
        raise ValueError("A field without cells cannot be classified.")
    cells = np.zeros((len(cell_features.values), len(PATTERNS)))
    cells[:, [PATTERNS.index(name) for name in model.classes]] = model.predict(cell_features)
    return cells, make_call(*mean_and_spread(cells, cell_weights(on_border)))
