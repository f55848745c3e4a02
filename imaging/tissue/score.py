"""A core's score, in the Human Protein Atlas's vocabulary."""

from dataclasses import dataclass

import numpy as np

INTENSITIES = ("negative", "weak", "moderate", "strong")
QUANTITIES = ("none", "<25%", "75%-25%", ">75%")

_QUANTITY_SPELLINGS = {"negative": "none", "rare": "<25%", "25%-75%": "75%-25%"}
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
    cells: int
    location: str
    """Empty where nothing is detected, or the image is too coarse to show nuclei."""
    location_probabilities: np.ndarray | None


def level_from_grades(intensity: str, quantity: str) -> str:
    """The level that the Atlas derives from a pathologist's two grades."""
    intensity, quantity = intensity.strip().lower(), quantity.strip().lower()
    quantity = _QUANTITY_SPELLINGS.get(quantity, quantity)
    if intensity not in INTENSITIES:
        raise ValueError(f"intensity {intensity!r} is not one of {', '.join(INTENSITIES)}")
    if quantity not in QUANTITIES:
        raise ValueError(f"quantity {quantity!r} is not one of {', '.join(QUANTITIES)}")
    return _LEVELS_BY_INTENSITY[intensity][QUANTITIES.index(quantity)]
