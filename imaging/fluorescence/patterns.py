"""Classifies the cells of a field from their features, and combines them into one call."""

from functools import cache
from importlib.resources import files

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.pattern_calls import PatternCall, make_call, mean_and_spread
from imaging.learning.model_file import Model, ModelError

TASK = "field-pattern"
STARTER_FILE = "field-pattern.onnx"
BORDER_WEIGHT = 0.4
# A model whose card sets this key was calibrated for `clearest_evidence`, and others for the plain mean.
POOLS_BY_LIGHT = "pools_by_light"


@cache
def starter_model() -> Model:
    return Model.from_bytes((files("imaging.learning.starter") / STARTER_FILE).read_bytes())


def cell_weights(on_border: np.ndarray) -> np.ndarray:
    """A cell cut by the border shows only part of its pattern, so it weighs less."""
    return np.where(on_border, BORDER_WEIGHT, 1.0)


def light_weights(cell_features: FeatureSet, on_border: np.ndarray) -> np.ndarray:
    """`cell_weights` times each cell's total intensity, as a cell without protein shows only background."""
    light = cell_features.values[:, cell_features.names.index("intensity_total")]
    return cell_weights(on_border) * (np.nan_to_num(light) + 1e-6)


def clearest_evidence(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted root mean square of (cells, classes) probabilities, which favours clear cells."""
    return np.sqrt(np.average(cells**2, axis=0, weights=weights))


def classify_field(
    cell_features: FeatureSet, *, on_border: np.ndarray, model: Model | None = None
) -> tuple[np.ndarray, PatternCall]:
    """The probabilities, of shape (cells, the model's classes), and the field's call.

    `on_border` is boolean, of shape (cells,). A model of whole fields takes one row of features, and gives
    every cell the field's probabilities.
    """
    model = model or starter_model()
    if model.task != TASK:
        raise ModelError(f"The model {model.name} ({model.task}) does not predict the patterns of fields.")
    if not len(cell_features.values):
        raise ValueError("A field without cells cannot be classified.")
    cells = np.broadcast_to(model.predict(cell_features), (len(on_border), len(model.classes)))
    pooled, spread = mean_and_spread(cells, cell_weights(on_border))
    if model.card.get(POOLS_BY_LIGHT):
        pooled = clearest_evidence(cells, light_weights(cell_features, on_border))
    return cells, make_call(pooled, spread, model.classes, multi_label=model.multi_label)
