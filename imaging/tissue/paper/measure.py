"""Every published feature family of one core."""

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.paper.baselines import BASELINE_NAMES, baseline_features
from imaging.tissue.paper.coherence import COHERENCE_NAMES, coherence_vector
from imaging.tissue.paper.colour_statistics import (
    CURVE_NAMES,
    HISTOGRAM_NAMES,
    MOMENT_NAMES,
    colour_statistics,
)
from imaging.tissue.paper.correlogram import CORRELOGRAM_NAMES, correlogram
from imaging.tissue.paper.location import LOCATION_NAMES, location_features
from imaging.tissue.paper.patches import PATCH_COUNT, PATCH_SIZE, protein_fractions, select_patches
from imaging.tissue.paper.unmixing import protein_channel

FEATURE_VERSION = 1

COLOUR_NAMES = HISTOGRAM_NAMES + MOMENT_NAMES + COHERENCE_NAMES + CORRELOGRAM_NAMES + CURVE_NAMES
PATCH_COLOUR_NAMES = tuple(f"patch_{name}" for name in COLOUR_NAMES)


def measure_core(
    rgb: np.ndarray,
    *,
    patch_colour: bool = False,
    patch_count: int = PATCH_COUNT,
    patch_size: int = PATCH_SIZE,
) -> tuple[FeatureSet, ...]:
    """The families "colour", "location" and "baseline", and "patch_colour" on request, one row each.

    `rgb` is uint8 of shape (height, width, 3). Every value is finite, and no name occurs twice.
    """
    rgb = np.ascontiguousarray(rgb)
    protein = protein_channel(rgb)
    patches = select_patches(protein, patch_count, patch_size)
    baseline = baseline_features(protein, protein_fractions(protein, patches))
    del protein  # The colour features need a plane of the same size.
    windows = [rgb[patch] for patch in patches]
    families = [
        _feature_set("colour", COLOUR_NAMES, colour_features(rgb)),
        _feature_set("location", LOCATION_NAMES, location_features(windows).mean(axis=0)),
        _feature_set("baseline", BASELINE_NAMES, baseline),
    ]
    if patch_colour:
        mean = np.mean([colour_features(window.copy()) for window in windows], axis=0)
        families.append(_feature_set("patch_colour", PATCH_COLOUR_NAMES, mean))
    return tuple(families)


def colour_features(rgb: np.ndarray) -> np.ndarray:
    """The 1247 values of `COLOUR_NAMES`, for a whole image or one patch."""
    histogram, moments, curve = colour_statistics(rgb)
    return np.concatenate([histogram, moments, coherence_vector(rgb), correlogram(rgb), curve])


def _feature_set(family: str, names: tuple[str, ...], values: np.ndarray) -> FeatureSet:
    return FeatureSet(family, FEATURE_VERSION, names, values.astype(np.float32)[None])
