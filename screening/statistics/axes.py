"""The two axes on which a protein is tested: expression level and subcellular location."""

from dataclasses import dataclass

from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS
from screening.statistics.parameters import ScreenParameters


@dataclass(frozen=True)
class Axis:
    name: str
    score: str  # The column that is tested.
    top: float  # The score runs from 0 to this.
    classes: tuple[str, ...]
    probabilities: list[str]  # The column of each class.
    min_sd: float  # A floor on the SD between patients, because a few patients can agree by chance.
    rise: str
    fall: str
    verbs: tuple[str, str]  # For a large rise and a large fall in one patient.
    unit: str

    @staticmethod
    def class_words(name: str) -> str:
        """A class's name for readers. `both` becomes `mixed`, or it would read as both axes."""
        return "mixed" if name == "both" else name.replace("_", " ")

    def margin(self, parameters: ScreenParameters) -> float:
        return getattr(parameters, f"{self.name}_margin")

    def large_change(self, parameters: ScreenParameters) -> float:
        return getattr(parameters, f"large_{self.name}_change")


EXPRESSION = Axis(
    name="expression",
    score="level_score",
    top=3,
    classes=LEVELS,
    probabilities=LEVEL_COLUMNS,
    min_sd=0.25,
    rise="higher",
    fall="lower",
    verbs=("gained", "lost"),
    unit="levels",
)
LOCATION = Axis(
    name="location",
    score="nuclear_share",
    top=1,
    classes=TISSUE_LOCATIONS,
    probabilities=LOCATION_COLUMNS,
    min_sd=0.05,
    rise="more in the nucleus",
    fall="less in the nucleus",
    verbs=("more nuclear", "less nuclear"),
    unit="in nuclear share",
)
AXES = (EXPRESSION, LOCATION)
