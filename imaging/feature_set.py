from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FeatureSet:
    """One family of named measurements.

    `values` is float32 of shape (rows, len(names)): a row per cell, or one row for a whole image.
    NaN means missing, as when a reference channel is absent. `version` rises whenever a value's
    meaning changes, so that stored features are never mixed with newer ones.
    """

    family: str
    version: int
    names: tuple[str, ...]
    values: np.ndarray
