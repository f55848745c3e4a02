"""Grades a core from its counted cells: the shares, the pathologists' scores, the level and the location."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imaging.tissue.cells import Cells
from imaging.tissue.options import WHOLE_CELL, Thresholds
from imaging.tissue.score import CoreScore
from imaging.vocabulary import INTENSITIES, LEVELS, QUANTITIES

MIN_POSITIVE_CELLS, MIN_POSITIVE_SHARE = 4, 0.01
"""With fewer stained cells than either, a core is negative."""
QUARTER = 0.25
MINORITY = 0.1
"""The share of cells whose darker stain raises the intensity, to one grade under theirs."""

# Readers differ in where an intensity begins, in what looks like a quarter, and in how few cells they heed.
# Averaging over them gives probabilities that vary smoothly. The three vary apart, on a Fibonacci lattice.
_SPREAD = (np.outer(np.arange(233), (1, 144, 89 * 2)) % 233 + 0.5) / 233
_READERS = np.column_stack(
    [
        (_SPREAD[:, 0] / (1 - _SPREAD[:, 0])) ** 0.25,
        2 ** (1.2 * _SPREAD[:, 1] - 0.6),
        2 ** (3 * _SPREAD[:, 2] - 1),
    ]
)

ALLRED_SHARES = (0.01, 0.105, 0.335, 0.665)
MEMBRANE_SHARE = 0.1
MEMBRANE_THRESHOLDS = np.array([0.3, 0.9, 1.35])
"""Of the weak, weak and strong thresholds: for a faint, a complete and an intense membrane."""
MEMBRANE_CONTRAST = 0.55
"""Membrane DAB over cytoplasmic DAB, under which faint lines are only the grain of a blush."""
COMPLETE = 0.6
"""The share of rays that must meet a membrane. Some run along one, or into the cell's own corner."""

LOCATION_BOUNDARIES = np.array([0.37, 0.59])
"""The nuclear shares at which "cytoplasmic" gives way to "both", and "both" to "nuclear"."""
LOCATION_SOFTNESS = 0.03
MEMBRANOUS = 1.0
"""Membrane DAB over cytoplasmic DAB, from which a stain is taken as membranous."""
CLEAR_STAIN = {"nuclear": 0.04, "cytoplasmic": 0.2}


@dataclass(frozen=True)
class Staining:
    """Where a core's stain lies. `strength` is the mean DAB, with unstained cells as 0."""

    strength: float
    nuclear_share: float
    """Nuclear DAB over nuclear plus cytoplasmic DAB, in the stained cells: 0.5 where the two are equal."""
    membrane_ratio: float


def compartment_dab(cells: Cells, compartment: str) -> np.ndarray:
    if compartment == WHOLE_CELL:
        return np.maximum(np.maximum(cells.nucleus_dab, cells.cytoplasm_dab), cells.membrane_dab)
    return getattr(cells, f"{compartment}_dab")


def intensity_grades(dab: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Each cell's index in INTENSITIES."""
    return np.searchsorted(thresholds, dab, side="right")


def measure_staining(cells: Cells, thresholds: Thresholds) -> Staining:
    dab = np.minimum(compartment_dab(cells, WHOLE_CELL), 1)
    stained = dab * (dab >= thresholds[0])
    weights = np.maximum(dab - thresholds[0] / 2, 0) ** 2 + 1e-4 * dab
    nuclear, outside = (
        weights @ cells.nucleus_dab,
        weights @ np.maximum(cells.cytoplasm_dab, cells.membrane_dab),
    )
    return Staining(
        strength=float(stained.mean()),
        nuclear_share=float(nuclear / max(nuclear + outside, 1e-9)),
        membrane_ratio=float(weights @ cells.membrane_dab / max(weights @ cells.cytoplasm_dab, 1e-9)),
    )


def choose_compartment(cores: Sequence[Staining]) -> str:
    """The one compartment in which to score these cores, which are one antibody's.

    A protein that moves in or out of the nucleus is scored in the whole cell, so that it does not seem lost.
    """
    strength, nuclear_share, membrane_ratio = np.array(
        [(core.strength, core.nuclear_share, core.membrane_ratio) for core in cores]
    ).T
    nuclear = (nuclear_share > LOCATION_BOUNDARIES[1]) & (strength > CLEAR_STAIN["nuclear"])
    cytoplasmic = (nuclear_share < LOCATION_BOUNDARIES[0]) & (strength > CLEAR_STAIN["cytoplasmic"])
    if min(nuclear.sum(), cytoplasmic.sum()) >= max(min(2, len(cores) / 4), len(cores) / 20):
        return WHOLE_CELL
    weights = strength + 1e-6
    if np.average(nuclear_share, weights=weights) > 0.55:
        return "nucleus"
    return "membrane" if np.average(membrane_ratio, weights=weights) > MEMBRANOUS else "cytoplasm"


def grade_core(
    cells: Cells,
    compartment: str,
    thresholds: Thresholds,
    *,
    staining: Staining | None,
    nuclei: int | None,
    epithelium_share: float,
) -> CoreScore:
    """Grades the counted `cells`. `staining` and the number of `nuclei` are None where they do not show."""
    dab = np.sort(compartment_dab(cells, compartment))[::-1]
    shares = np.bincount(intensity_grades(dab, thresholds), minlength=len(INTENSITIES)) / len(dab)
    positive = float(shares[1:].sum())
    (intensity,), (level,) = _read(dab, thresholds, readers=np.ones((1, 3)))
    quantity = 0 if intensity == 0 else 1 + (positive >= QUARTER) + (positive > 1 - QUARTER)
    h_score = float(100 * shares @ np.arange(len(INTENSITIES)))
    locations = None
    # A few clearly stained cells show where the protein lies, though they make no level.
    if staining and (level or shares[2:].sum() >= max(MIN_POSITIVE_SHARE, 1.5 / len(dab))):
        past = 1 / (1 + np.exp((LOCATION_BOUNDARIES - staining.nuclear_share) / LOCATION_SOFTNESS))
        locations = -np.diff([1, *past, 0])
    return CoreScore(
        level_probabilities=level_probabilities(dab, thresholds, likeliest=level),
        h_score=h_score,
        intensity=INTENSITIES[intensity],
        quantity=QUANTITIES[quantity],
        stained_share=positive,
        cells=nuclei,
        location_probabilities=locations,
        compartment=compartment,
        counted_cells=None if nuclei is None else len(dab),
        weak_percent=float(100 * shares[1]),
        moderate_percent=float(100 * shares[2]),
        strong_percent=float(100 * shares[3]),
        allred=allred(positive, h_score) if intensity else 0,
        membrane_grade=None if nuclei is None else membrane_grade(cells, thresholds),
        epithelium_share=epithelium_share,
    )


def _read(dab: np.ndarray, thresholds: Thresholds, *, readers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each reader's intensity and level, as indices. `dab` falls.

    The intensity is that of the middle stained cell, or of the darkest quarter where over half are stained.
    The Atlas's table then gives the level: the intensity, less one where under a quarter are stained.
    """
    (gain, quarter, fewest), count = readers.T[..., None], len(dab)
    reaching = np.searchsorted(-dab, -np.array(thresholds) / gain, side="right")
    positive, quarter = reaching[:, :1], quarter * QUARTER * count
    is_widespread = positive >= quarter

    def grade_of(cells: np.ndarray | float) -> np.ndarray:
        needed = np.maximum(
            cells, np.minimum(fewest * MIN_POSITIVE_CELLS, max(count / 4, MIN_POSITIVE_CELLS))
        )
        return np.sum(reaching >= needed, axis=1, keepdims=True)

    intensity = np.maximum(
        grade_of(np.minimum(positive / 2, quarter)), grade_of(MINORITY * count) - is_widespread
    )
    intensity *= positive >= fewest * MIN_POSITIVE_SHARE * count
    return intensity.ravel(), np.maximum(intensity - ~is_widespread, 0).ravel()


def level_probabilities(dab: np.ndarray, thresholds: Thresholds, *, likeliest: int) -> np.ndarray:
    """The share of readers that give each level. `dab` falls."""
    votes = np.bincount(_read(dab, thresholds, readers=_READERS)[1], minlength=len(LEVELS))
    # A few more go by the mean alone, so that cores on which the rest agree still rank by their stain.
    mean = max(float(dab.mean()), 0)
    probabilities = (votes - 6 * np.diff([1, *mean / (mean + np.array(thresholds)), 0])) / (len(_READERS) + 6)
    # Near a boundary the readers can split the other way. The level must still follow from the shares.
    while (top := probabilities.argmax()) != likeliest:
        moved = (probabilities[top] - probabilities[likeliest]) / 2 + 1e-3
        probabilities[[top, likeliest]] += (-moved, moved)
    return probabilities


def allred(positive: float, h_score: float) -> int:
    """The proportion score, 1 to 5, plus the stained cells' mean intensity, 1 to 3 (Allred et al. 1998)."""
    return (
        1
        + int(np.searchsorted(ALLRED_SHARES, positive, side="right"))
        + int(h_score / (100 * positive) + 0.5)
    )


def membrane_grade(cells: Cells, thresholds: Thresholds) -> int:
    """0 to 3, as for HER2: over a tenth of the cells have a faint, a complete or an intense membrane."""
    faint, complete, intense = MEMBRANE_THRESHOLDS * np.array(thresholds)[[0, 0, 2]]
    around = np.quantile(cells.membrane_rays, 1 - COMPLETE, axis=1)
    is_complete = around >= complete
    stands_out = measure_staining(cells, thresholds).membrane_ratio > MEMBRANE_CONTRAST
    reached = [
        (cells.membrane_dab >= faint) & stands_out,
        is_complete,
        is_complete & (cells.membrane_dab >= intense),
    ]
    needed = max(MEMBRANE_SHARE * len(cells), MIN_POSITIVE_CELLS)
    return max((grade for grade, has in enumerate(reached, start=1) if has.sum() >= needed), default=0)
