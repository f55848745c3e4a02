"""The scorer's own measurements, as features for a trained classifier."""

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.cells import Cells
from imaging.tissue.grading import compartment_dab, grade_core, intensity_grades, measure_staining
from imaging.tissue.options import DEFAULT_THRESHOLDS, WHOLE_CELL
from imaging.tissue.quality import Quality
from imaging.vocabulary import INTENSITIES

FEATURE_VERSION = 1
"""Raise it when a name or its meaning changes: classifiers that use these features are then retired."""
TOP_PERCENTS = (1, 5, 10, 25, 50, 75)


def scorer_features(
    cells: Cells, counted: np.ndarray, quality: Quality, *, nuclei_resolved: bool
) -> FeatureSet:
    """One row. It reads the whole cell at the default thresholds, to mean the same in every cohort."""
    targets = cells.select(counted)
    score = grade_core(
        targets, WHOLE_CELL, DEFAULT_THRESHOLDS, staining=None, nuclei=None, epithelium_share=0
    )
    measured = {
        "level_score": score.level_score,
        "epithelium_share": counted.mean(),
        "tissue_area_mm2": quality.tissue_area,
        "sharpness": quality.sharpness,
    }
    for name, group in (("epithelium", targets), ("tissue", cells)):
        dab = compartment_dab(group, WHOLE_CELL)
        measured[f"{name}_dab_mean"] = dab.mean()
        measured |= {
            f"{name}_dab_top_{percent}": np.percentile(dab, 100 - percent) for percent in TOP_PERCENTS
        }
        grades = intensity_grades(dab, DEFAULT_THRESHOLDS)
        measured |= {
            f"{name}_{intensity}_share": np.mean(grades == grade)
            for grade, intensity in enumerate(INTENSITIES)
        }
    of_nuclei = {
        "nuclear_share": measure_staining(targets, DEFAULT_THRESHOLDS).nuclear_share,
        "nucleus_dab_mean": targets.nucleus_dab.mean(),
        "cytoplasm_dab_mean": targets.cytoplasm_dab.mean(),
        "nucleus_haematoxylin_mean": targets.haematoxylin.mean(),
        "brown_nucleus_share": np.mean(
            targets.nucleus_dab > np.maximum(1.5 * targets.around_dab, DEFAULT_THRESHOLDS[0])
        ),
        "nuclei_per_mm2": len(cells) / quality.tissue_area,
    }
    measured |= of_nuclei if nuclei_resolved else dict.fromkeys(of_nuclei, np.nan)
    names = tuple(f"scorer_{name}" for name in measured)
    return FeatureSet("scorer", FEATURE_VERSION, names, np.array([list(measured.values())], np.float32))
