"""What can be chosen when a core is scored. It imports nothing heavy, so forms and `--help` may use it."""

import re
from dataclasses import dataclass

from imaging.errors import ImageError

TISSUE_TYPES = ("epithelium", "stroma", "immune", "other")
"""In masks these are 1 to 4, and glass is 0. Epithelium includes tumour, and stroma includes muscle."""
TARGETS = {
    "epithelium": ("epithelium",),
    "stroma": ("stroma",),
    "immune": ("immune",),
    "lymphoid": ("immune", "epithelium"),  # Sheets of large lymphoma cells look like a carcinoma.
    "all": TISSUE_TYPES,
}
"""The tissue types whose cells each target counts."""
_LYMPHOID = re.compile(
    r"lymph(oma|oid| node)|hodgkin|leuka?emia|myeloma|tonsil|spleen|marrow|thymus", re.IGNORECASE
)
_NOT_EPITHELIAL = re.compile(
    r"glio|cytoma|blastoma|meningioma|schwannoma|melanoma|na?evus|sarcoma|myoma"
    r"|stromal tumou?r|\bgist\b|mesothelioma"
    r"|seminoma|\btesti[sc]|brain|cerebr|cerebell|hippocamp|caudate|hypothalam|substantia|raphe|retina|\beye\b|nerve"
    r"|muscle|heart|adipose|soft tissue|cartilage|\bbone\b|^ovary$|placenta|adrenal|pituitary",
    re.IGNORECASE,
)
COMPARTMENTS = ("nucleus", "cytoplasm", "membrane")
AUTO = "auto"
WHOLE_CELL = "whole_cell"
"""Each cell's darkest compartment. `auto` gives it where the stain is nuclear in only some cores."""

type Thresholds = tuple[float, float, float]
DEFAULT_THRESHOLDS: Thresholds = (0.13, 0.3, 0.53)


@dataclass(frozen=True)
class ScoringOptions:
    compartment: str = AUTO
    target: str = "epithelium"
    """The tissue type whose cells are counted."""
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    """The DAB, in optical density, from which a cell is weak, moderate and strong."""
    type_correction: tuple[tuple[float, ...], ...] = ()
    """What a curator has taught: for each tissue type, weights of the network's features and then a bias."""
    from_atlas: bool = False
    """Whether a whole core may be taken as 1 mm wide."""

    def __post_init__(self) -> None:
        if self.compartment not in (AUTO, *COMPARTMENTS, WHOLE_CELL):
            raise ImageError(
                f"The compartment is {AUTO} or one of {', '.join(COMPARTMENTS)}, not {self.compartment!r}"
            )
        if self.target not in TARGETS:
            raise ImageError(f"The target is one of {', '.join(TARGETS)}, not {self.target!r}")
        if (
            len(self.thresholds) != 3
            or not 0 < self.thresholds[0] < self.thresholds[1] < self.thresholds[2] < 5
        ):
            raise ImageError("The thresholds are three rising optical densities, above 0 and under 5")


DEFAULT_SCORING = ScoringOptions()


def default_target(tissue: str) -> str:
    """The cells that a pathologist grades in a tissue or cancer of this name."""
    if _LYMPHOID.search(tissue) and "carcinoma" not in tissue.lower():
        return "lymphoid"
    return "all" if _NOT_EPITHELIAL.search(tissue.strip()) else "epithelium"
