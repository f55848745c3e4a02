"""Named features, as they are measured, stored and given to classifiers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FeatureSet:
    """One family of named measurements.

    `values` is float32 of shape (rows, len(names)): a row per cell, or one row for a whole image.
    NaN means missing, as when a reference channel is absent. `version` rises whenever a value's
    meaning changes, so that stored features are never mixed with newer ones.
    """

    family: str
    version: int
    names: tuple[str, ...]
    values: np.ndarray


def join_families(feature_sets: Iterable[FeatureSet], families: Sequence[str]) -> FeatureSet | None:
    """These families side by side, with an image's one row repeated for its cells. None if one is absent.

    The version is their sum, which rises whenever one of theirs does.
    """
    newest = {found.family: found for found in sorted(feature_sets, key=lambda found: found.version)}
    if not newest.keys() >= set(families):
        return None
    parts = [newest[family] for family in families]
    if len(parts) == 1:
        return parts[0]
    rows = max(len(part.values) for part in parts)
    return FeatureSet(
        "+".join(families),
        sum(part.version for part in parts),
        sum((part.names for part in parts), ()),
        np.hstack([np.broadcast_to(part.values, (rows, len(part.names))) for part in parts]),
    )
