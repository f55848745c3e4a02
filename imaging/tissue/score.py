"""A core's score, in the Human Protein Atlas's vocabulary."""

from dataclasses import dataclass

import numpy as np

from imaging.vocabulary import QUANTITIES

_LEVELS_BY_INTENSITY = {
    "negative": ("not_detected", "not_detected", "not_detected", "not_detected"),
    "weak": ("not_detected", "not_detected", "low", "low"),
    "moderate": ("not_detected", "low", "medium", "medium"),
    "strong": ("not_detected", "medium", "high", "high"),
}


@dataclass(frozen=True)
class CoreScore:
    level: str
    level_score: float
    """The expected level, from 0 to 3."""
    level_probabilities: np.ndarray
    h_score: float | None
    """Per cent of weak cells, plus twice the moderate, plus three times the strong: 0 to 300."""
    intensity: str
    quantity: str
    stained_share: float
    cells: int | None
    """Nuclei found, where the image shows them."""
    location: str
    """Empty where nothing is detected, or the image is too coarse to show nuclei."""
    location_probabilities: np.ndarray | None


def level_from_grades(intensity: str, quantity: str) -> str:
    """The level that the Atlas derives from a pathologist's two grades."""
    return _LEVELS_BY_INTENSITY[intensity][QUANTITIES.index(quantity)]
