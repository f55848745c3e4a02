"""The quality flags of fields and cores, and what each means for a result."""

from enum import StrEnum
from typing import Self


class QualityFlag(StrEnum):
    """A reason for caution. The value is the spelling in tables and the database, joined by semicolons."""

    explanation: str

    def __new__(cls, value: str, explanation: str = "") -> Self:
        flag = str.__new__(cls, value)
        flag._value_, flag.explanation = value, explanation
        return flag

    # Fields and cores
    BLUR = "blur", "blurred"
    PIXEL_SIZE_CONTRADICTED = "pixel_size_contradicted", "the nuclei's size disagrees with the pixel size"

    # Fields
    NO_CELLS = "no_cells", "no cells were found"
    NO_PROTEIN_CHANNEL = (
        "no_protein_channel",
        "there is no protein channel, so the field is only segmented; if one of its images shows the "
        "protein, end that file's name in _protein, or give the channel order",
    )
    ABSENT_PROTEIN = "absent_protein", "the protein channel shows no staining above its noise"
    WEAK_PROTEIN = "weak_protein", "the protein is barely above its noise, or has few grey levels"
    NO_NUCLEUS_CHANNEL = "no_nucleus_channel", "there is no nucleus channel, so there are no single cells"
    MICROTUBULES_IGNORED = "microtubules_ignored", "the microtubule channel is blank or shows other cells"
    ER_IGNORED = "er_ignored", "the ER channel is blank or shows other cells"
    SATURATION = "saturation", "many pixels are clipped"
    Z_PROJECTED = "z_projected", "a z-stack was projected"

    # Cores
    LITTLE_TISSUE = "little_tissue", "little tissue"
    NO_TARGET = "no_target", "too few cells of the target type"
    NO_COUNTERSTAIN = "no_counterstain", "no counterstain"
    WHITE_ASSUMED = "white_assumed", "no clear glass was found, so its colour is assumed"


# Where an image has several flags of one group, the first gives the reason.
UNUSABLE_FIELD_FLAGS = (QualityFlag.NO_CELLS, QualityFlag.NO_PROTEIN_CHANNEL, QualityFlag.ABSENT_PROTEIN)
"""The field is segmented, but neither measured nor classified."""
UNCERTAIN_FIELD_FLAGS = (QualityFlag.WEAK_PROTEIN, QualityFlag.BLUR, QualityFlag.PIXEL_SIZE_CONTRADICTED)
"""The field's call is uncertain whatever its confidence, because models are not trained on such fields."""
UNRESOLVED_NUCLEI_FLAGS = (QualityFlag.BLUR, QualityFlag.NO_COUNTERSTAIN, QualityFlag.PIXEL_SIZE_CONTRADICTED)
"""The core gets a level, but no location and no count of cells."""
EXCLUDED_CORE_FLAGS = (
    QualityFlag.PIXEL_SIZE_CONTRADICTED,
    QualityFlag.BLUR,
    QualityFlag.LITTLE_TISSUE,
    QualityFlag.NO_COUNTERSTAIN,
    QualityFlag.NO_TARGET,
)
"""The core is left out of a screen's tests, unless a curator has graded it."""


def first_flag(stored: str, group: tuple[QualityFlag, ...]) -> QualityFlag | None:
    """The first of `group` that is among the `stored` flags, which are joined by semicolons.

    Case, spaces and unknown flags are ignored, because a lab may write its own score table.
    """
    raised = {name.strip() for name in stored.lower().split(";")}
    return next((flag for flag in group if flag in raised), None)
