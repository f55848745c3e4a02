"""The scorer's own measurements, as features for a trained model."""

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.cells import BROWN, NO_NUCLEUS, Cells
from imaging.tissue.grading import dab_reached_by, intensity_shares, level_probabilities, nuclear_share
from imaging.tissue.quality import Quality
from imaging.tissue.score import expected_level
from imaging.versions import CORE_ANALYSIS_VERSION
from imaging.vocabulary import INTENSITIES

TOP_PERCENTS = (1, 5, 10, 25, 50, 75)


def scorer_features(
    cells: Cells, weights: np.ndarray, quality: Quality, *, nuclei_resolved: bool
) -> FeatureSet:
    shares = np.array(TOP_PERCENTS) / 100
    measured = {
        "level_score": expected_level(level_probabilities(cells.dab, weights)),
        "epithelium_share": weights.sum() / cells.area.sum(),
        "tissue_area_mm2": quality.tissue_area,
        "sharpness": quality.sharpness,
    }
    for group, group_weights in (("epithelium", weights), ("tissue", cells.area)):
        measured[f"{group}_dab_mean"] = np.average(cells.dab, weights=group_weights)
        for percent, amount in zip(
            TOP_PERCENTS, dab_reached_by(shares, cells.dab, group_weights), strict=True
        ):
            measured[f"{group}_dab_top_{percent}"] = amount
        for intensity, share in zip(INTENSITIES, intensity_shares(cells.dab, group_weights), strict=True):
            measured[f"{group}_{intensity}_share"] = share

    nucleated = weights * (cells.kind != NO_NUCLEUS)
    nucleated = nucleated / max(nucleated.sum(), 1e-9)
    of_nuclei = {
        "nuclear_share": nuclear_share(cells, weights),
        "nucleus_dab_mean": nucleated @ cells.nucleus_dab,
        "cytoplasm_dab_mean": nucleated @ cells.cytoplasm_dab,
        "nucleus_haematoxylin_mean": nucleated @ cells.haematoxylin,
        "brown_nucleus_share": nucleated @ (cells.kind == BROWN),
        "nuclei_per_mm2": 1e6 * (cells.kind != NO_NUCLEUS).sum() / cells.area.sum(),
    }
    measured |= of_nuclei if nuclei_resolved else dict.fromkeys(of_nuclei, np.nan)
    names = tuple(f"scorer_{name}" for name in measured)
    return FeatureSet("scorer", CORE_ANALYSIS_VERSION, names, np.array([list(measured.values())], np.float32))
