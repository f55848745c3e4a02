"""The options of a training run, with their defaults and validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from atlas.errors import InputError
from atlas.models import Task
from atlas.models.kinds import FIELD, ImageKind, kind_of_task
from imaging.learning.choices import DEEP_NETWORKS, LEARNERS, SELECTIONS

METHODS = {"default": "The best that Markerlens has", "paper": "As published"}
FEATURES = {"measured": "Measured features", **DEEP_NETWORKS}
_CORE_UNITS = {"image": "Whole image", "patches": "Patches"}
# By task. The first is the default.
UNITS: dict[str, dict[str, str]] = {
    Task.FIELD_PATTERN: {"voting": "Voting over cells", "cell": "Single cell", "field": "Whole field"},
    Task.TISSUE_LEVEL: _CORE_UNITS,
    Task.TISSUE_LOCATION: dict(reversed(_CORE_UNITS.items())),
}
CLASS_SETS: dict[str, dict[str, str]] = {
    Task.FIELD_PATTERN: {
        "patterns": "The ten patterns, multi-label",
        "nine": "The paper's nine classes, single-label",
        "locations": "The Atlas's full vocabulary, multi-label",
    },
    Task.TISSUE_LEVEL: {"four": "Four levels", "three": "Three levels, without not detected"},
    Task.TISSUE_LOCATION: {"three": "Cytoplasmic, both and nuclear"},
}
PRESETS = {
    "": "Fetch nothing",
    "balanced": "Fetch as many Atlas images of each class",
    "paper": "Fetch the paper's selection, and learn from it alone",
}
ACTIVATIONS = {"if-better": "If it beats the active one", "always": "Always", "never": "Never"}
LIMITS = {"size": (20, 200_000), "folds": (2, 20), "seed": (0, 2**31 - 1)}
MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class TrainingRequest:
    """A blank choice is the default for the task and the method. `size` is the preset's number of images."""

    task: str
    method: str = "default"
    learner: str = ""
    selection: str = ""
    features: str = "measured"
    unit: str = ""
    classes: str = ""
    cohort: str = ""
    preset: str = ""
    size: int = 2000
    folds: int = 5
    seed: int = 0
    activate: str = "if-better"
    name: str = ""

    @property
    def kind(self) -> ImageKind:
        """Whether it trains on fields or on cores."""
        return kind_of_task(self.task)

    def resolved(self) -> TrainingRequest:
        """The request with every default filled in. Raises InputError if it cannot be met."""
        _check("task", self.task, dict(Task.choices))
        _check("method", self.method, METHODS)
        paper, of_fields = self.method == "paper", self.kind is FIELD
        published_classes = paper or self.preset == "paper"
        learner = self.learner or ("svm" if paper else "blend")
        # The first paper gives its forest every feature.
        selects = not (of_fields and learner == "forest") if paper else learner == "svm"
        unit = "field" if of_fields and self.features in DEEP_NETWORKS else next(iter(UNITS[self.task]))
        class_sets = list(CLASS_SETS[self.task])
        request = replace(
            self,
            learner=learner,
            selection=self.selection or ("sda" if selects else "none" if of_fields else "auto"),
            unit=self.unit or unit,
            classes=self.classes or class_sets[published_classes and len(class_sets) > 1],
            name=" ".join(self.name.replace("\0", "").split()),
        )
        request._validate()
        return request

    def _validate(self) -> None:
        for option, known in (
            ("learner", LEARNERS),
            ("selection", SELECTIONS),
            ("features", FEATURES),
            ("unit", UNITS[self.task]),
            ("classes", CLASS_SETS[self.task]),
            ("preset", PRESETS),
            ("activate", ACTIVATIONS),
        ):
            _check(f"{option} of {self.task}", getattr(self, option), known)
        for option, (least, most) in LIMITS.items():
            if not least <= getattr(self, option) <= most:
                raise InputError(f"The {option} must be from {least} to {most:,}")
        if len(self.name) > MAX_NAME_LENGTH:
            raise InputError(f"The name is longer than the limit of {MAX_NAME_LENGTH} characters")
        if self.preset and self.cohort:
            raise InputError("A preset fetches from the Atlas, so it cannot be limited to a cohort")


def _check(option: str, value: str, known: Mapping[str, str]) -> None:
    if value not in known:
        raise InputError(f"The {option} must be one of {', '.join(filter(None, known))}, not {value!r}")
