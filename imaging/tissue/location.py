"""Tells nuclear from cytoplasmic or membranous staining."""

import numpy as np

from imaging.tissue.cells import NO_NUCLEUS, Cells

BOUNDARIES = np.array([0.36, 0.64])
"""The nuclear shares at which "cytoplasmic" gives way to "both", and "both" to "nuclear"."""
BOUNDARY_DOUBT = 0.03


def nuclear_share(cells: Cells, weights: np.ndarray) -> float:
    """Nuclear DAB over nuclear plus cytoplasmic DAB, in the stained cells: 0.5 where the two are equal."""
    say = weights * cells.dab * (cells.kind != NO_NUCLEUS)
    nuclear, cytoplasmic = say @ cells.nucleus_dab, say @ cells.cytoplasm_dab
    return float(nuclear / max(nuclear + cytoplasmic, 1e-9))


def location_probabilities(cells: Cells, weights: np.ndarray) -> np.ndarray:
    past = 1 / (1 + np.exp((BOUNDARIES - nuclear_share(cells, weights)) / BOUNDARY_DOUBT))
    return -np.diff([1, *past, 0])
