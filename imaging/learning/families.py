"""Which feature families a model may use, and how those that are not always stored are measured."""

from collections.abc import Iterable

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features import CELL_FAMILY, FEATURE_VERSION, FIELD_FAMILY
from imaging.learning.deep.features import DEEP_VERSION, check_deep_extra, embed, network_of
from imaging.learning.model_file import Model, ModelError
from imaging.tissue import measurements, paper
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

_FIELD_VERSIONS = dict.fromkeys((CELL_FAMILY, FIELD_FAMILY), FEATURE_VERSION)
_CORE_VERSIONS = dict.fromkeys(("colour", "location", "baseline", "patch_colour"), paper.FEATURE_VERSION)
_CORE_VERSIONS["scorer"] = measurements.FEATURE_VERSION
CORE_CLASSES = {"tissue-level": LEVELS, "tissue-location": TISSUE_LOCATIONS}
_FAMILIES = {"field-pattern": _FIELD_VERSIONS, **dict.fromkeys(CORE_CLASSES, _CORE_VERSIONS)}


def current_version(family: str) -> int:
    return DEEP_VERSION if network_of(family) else (_FIELD_VERSIONS | _CORE_VERSIONS)[family]


def check_current(model: Model) -> None:
    """Raises ModelError unless this Markerlens knows the model's task and measures its features."""
    if model.task not in _FAMILIES:
        raise ModelError(f"The model {model.name} is for an unknown task, {model.task}.")
    classes = CORE_CLASSES.get(model.task)
    if classes and (model.multi_label or not {*model.classes} <= {*classes}):
        raise ModelError(f"The model {model.name} must name one of {', '.join(classes)}.")
    known = all(family in _FAMILIES[model.task] or network_of(family) for family in model.families)
    if not known or sum(map(current_version, model.families)) != model.feature_version:
        raise ModelError(
            f"The model {model.name} needs {model.feature_family} features of version "
            f"{model.feature_version}, which this version of Markerlens does not measure. Train it again."
        )


def on_demand(families: Iterable[str]) -> list[str]:
    """The families that are measured only when a classifier needs them, because they are slow."""
    return [family for family in families if family == "patch_colour" or network_of(family)]


def check_installed(families: Iterable[str]) -> None:
    """Raises ModelError if a family needs the deep extra and it is not installed."""
    if any(map(network_of, families)):
        check_deep_extra()


def measure_core_on_demand(rgb: np.ndarray, *, families: Iterable[str]) -> tuple[FeatureSet, ...]:
    """One row for each on-demand family, from a core's picture (height x width x 3, uint8)."""
    return tuple(_measure_core(rgb, family) for family in on_demand(families))


def _measure_core(rgb: np.ndarray, family: str) -> FeatureSet:
    if family == "patch_colour":
        return paper.measure_core(rgb, patch_colour=True)[-1]
    if family.startswith("patch_"):
        return embed([rgb[patch] for patch in paper.select_patches(paper.protein_channel(rgb))], family)
    return embed([rgb], family)
