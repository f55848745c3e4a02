"""A screen's options and fixed thresholds. It imports no pandas, so that commands start fast."""

from dataclasses import dataclass

from atlas.errors import InputError

METHODS = ("default", "paper")
DESIGNS = ("auto", "paired", "unpaired")
CALLS = ("candidate", "suggestive", "no_evidence", "too_few_patients")
FOUND = CALLS[:2]

CANDIDATE_Q = 0.1
SUGGESTIVE_P = 0.05
MIN_NORMAL_PATIENTS = 2
MIN_CANCER_PATIENTS = 3
# The `auto` design pairs tissues if this share of each arm's patients has both.
MATCHED_SHARE = 0.8
# Widens the margin if both arms have the same likeliest location: such shifts are mostly classifier noise.
SAME_LOCATION_FACTOR = 2


@dataclass(frozen=True)
class ScreenParameters:
    """Expression is in levels (0 to 3), and location in nuclear share (0 to 1).

    A margin is the change that the mean must exceed to be significant. A large change is the change in one
    patient that counts towards a subgroup.
    """

    method: str = "default"
    design: str = "auto"
    expression_margin: float = 0.5
    location_margin: float = 0.1
    large_expression_change: float = 1.5
    large_location_change: float = 0.4

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("design", DESIGNS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"The {name} must be one of {', '.join(choices)}, not '{value}'")
        if self.method == "paper" and self.design == "paired":
            raise InputError("The paper method compares images, not patients, so it cannot be paired")
        for name, top in (
            ("expression_margin", 3),
            ("location_margin", 1),
            ("large_expression_change", 3),
            ("large_location_change", 1),
        ):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value < top:
                raise InputError(f"The {name.replace('_', ' ')} must be from 0 to under {top}, not {value}")
