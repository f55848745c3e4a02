"""Measures every published feature family of one core."""

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.paper.baselines import BASELINE_NAMES, baseline_features
from imaging.tissue.paper.colour import COLOUR_NAMES, colour_features
from imaging.tissue.paper.location import LOCATION_NAMES, location_features
from imaging.tissue.paper.patches import PATCH_COUNT, PATCH_SIZE, protein_fractions, select_patches
from imaging.tissue.paper.unmixing import protein_channel

FEATURE_VERSION = 1
PATCH_COLOUR_NAMES = tuple(f"patch_{name}" for name in COLOUR_NAMES)


def measure_core(
    rgb: np.ndarray,
    *,
    patch_colour: bool = False,
    patch_count: int = PATCH_COUNT,
    patch_size: int = PATCH_SIZE,
) -> tuple[FeatureSet, ...]:
    """The features of Xue et al. (2020 and 2022), as one row for each family.

    The families are "colour" (1247), "location" (136), "baseline" (103) and, on request, "patch_colour"
    (1247). `rgb` is (height, width, 3) uint8 on glass of grey 240: see `balance_white`. `patch_size` is in
    pixels. Every value is finite, and no name occurs twice.
    """
    rgb = np.ascontiguousarray(rgb)
    protein = protein_channel(rgb)
    patches = select_patches(protein, patch_count, patch_size)
    baseline = baseline_features(protein, protein_fractions(protein, patches))
    del protein  # The colour features need a plane of the same size.
    windows = [rgb[patch] for patch in patches]
    families = {
        "colour": (COLOUR_NAMES, colour_features(rgb)),
        "location": (LOCATION_NAMES, location_features(windows).mean(axis=0)),
        "baseline": (BASELINE_NAMES, baseline),
    }
    if patch_colour:
        mean = np.mean([colour_features(window.copy()) for window in windows], axis=0)
        families["patch_colour"] = PATCH_COLOUR_NAMES, mean
    return tuple(
        FeatureSet(family, FEATURE_VERSION, names, values.astype(np.float32)[None])
        for family, (names, values) in families.items()
    )
