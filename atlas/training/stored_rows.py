"""Stored features as rows for learning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from atlas.analysis.features import border_flags, load_features
from atlas.models import Task
from atlas.training.request import TrainingRequest
from imaging.feature_set import FeatureSet, join_families
from imaging.fluorescence.features import CELL_FAMILY, FIELD_FAMILY
from imaging.fluorescence.patterns import cell_weights
from imaging.learning.deep.features import deep_family
from imaging.learning.families import current_version

CHUNK = 500


def families_for(request: TrainingRequest) -> list[str]:
    """The default method adds the built-in scorer's measurements to a core's features."""
    paper, patches, deep = (
        request.method == "paper",
        request.unit == "patches",
        request.features != "measured",
    )
    network = [deep_family(request.features, patches=patches, outputs=paper)] if deep else []
    if request.task == Task.FIELD_PATTERN:
        return network or [FIELD_FAMILY] if request.unit == "field" else [CELL_FAMILY, *network]
    of_patches = "patch_colour" if request.task == Task.TISSUE_LEVEL else "location"
    return ([] if paper else ["scorer"]) + (network or [of_patches if patches else "colour"])


def stored_rows(
    analysis_ids: Sequence[int], families: Sequence[str]
) -> Iterator[tuple[int, FeatureSet, np.ndarray]]:
    """Each analysis that has the current version of these features, with them and a weight for each row."""
    version = sum(map(current_version, families))
    names: tuple[str, ...] = ()
    for start in range(0, len(analysis_ids), CHUNK):
        ids = analysis_ids[start : start + CHUNK]
        features = load_features(ids, families=families)
        on_border = border_flags(ids) if CELL_FAMILY in families else {}
        for pk in ids:
            joined = join_families(features[pk], families)
            if joined and joined.version == version:
                names = names or joined.names  # One tuple for all, since joining makes a new one each time.
                weights = (
                    cell_weights(np.array(on_border[pk])) if pk in on_border else np.ones(len(joined.values))
                )
                yield pk, replace(joined, names=names), weights
