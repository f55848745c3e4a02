"""A core's score, in the Human Protein Atlas's vocabulary."""

from dataclasses import dataclass, replace

import numpy as np

from imaging.vocabulary import LEVELS, QUANTITIES, TISSUE_LOCATIONS

_LEVELS_BY_INTENSITY = {
    "negative": ("not_detected", "not_detected", "not_detected", "not_detected"),
    "weak": ("not_detected", "not_detected", "low", "low"),
    "moderate": ("not_detected", "low", "medium", "medium"),
    "strong": ("not_detected", "medium", "high", "high"),
}


@dataclass(frozen=True)
class CoreScore:
    """The probabilities follow `LEVELS` and `TISSUE_LOCATIONS`. `stained_share` is from 0 to 1."""

    level_probabilities: np.ndarray
    h_score: float | None
    """Per cent of weak cells, plus twice the moderate, plus three times the strong: 0 to 300."""
    intensity: str
    quantity: str
    stained_share: float
    cells: int | None
    """Nuclei found, where the image shows them."""
    location_probabilities: np.ndarray | None
    """None where nothing is detected, or the image is too coarse to show nuclei."""
    compartment: str
    counted_cells: int | None
    weak_percent: float
    moderate_percent: float
    strong_percent: float
    allred: int
    membrane_grade: int | None
    """0 to 3, for 0 to 3+."""
    epithelium_share: float
    """Of the scored tissue's area, from 0 to 1."""

    @property
    def positive_percent(self) -> float:
        return 100 * self.stained_share

    @property
    def level(self) -> str:
        return LEVELS[self.level_probabilities.argmax()]

    @property
    def level_score(self) -> float:
        return expected_level(self.level_probabilities)

    @property
    def location(self) -> str:
        places = self.location_probabilities
        return "" if places is None else TISSUE_LOCATIONS[places.argmax()]

    def with_levels(self, probabilities: np.ndarray) -> CoreScore:
        """This score with another classifier's probabilities. The scorer's two grades no longer apply."""
        places = self.location_probabilities if probabilities.argmax() > 0 else None
        return replace(
            self, level_probabilities=probabilities, intensity="", quantity="", location_probabilities=places
        )


def expected_level(probabilities: np.ndarray) -> float:
    """The mean of the levels' indices under their probabilities, from 0 to 3."""
    return float(probabilities @ np.arange(len(LEVELS)))


def level_from_grades(intensity: str, quantity: str) -> str:
    """The level that the Atlas derives from a pathologist's two grades."""
    return _LEVELS_BY_INTENSITY[intensity][QUANTITIES.index(quantity)]
