"""The published methods for DAB cores (Xue et al. 2020 and 2022). docs/tissue-features.md defines them.

`patch_count` and `patch_count_plot` need SciPy and Matplotlib, so they are imported by their own names.
"""

from imaging.tissue.paper.baselines import fit_gaussian_baseline, paper_level_probabilities
from imaging.tissue.paper.measure import FEATURE_VERSION, measure_core
from imaging.tissue.paper.patches import draw_patches, patch_fractions, select_patches
from imaging.tissue.paper.unmixing import balance_white, protein_channel, unmix

__all__ = [
    "FEATURE_VERSION",
    "balance_white",
    "draw_patches",
    "fit_gaussian_baseline",
    "measure_core",
    "paper_level_probabilities",
    "patch_fractions",
    "protein_channel",
    "select_patches",
    "unmix",
]
