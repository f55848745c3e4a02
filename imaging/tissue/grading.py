"""Grades a core from its cells: the level by the Atlas's grading table, and the location.

With I(s) the intensity that a share s of the cells reaches, the table's level is the greater of I(25%) and
I(a few per cent) - 1. Both the shares and the intensity thresholds are uncertain, and averaging over them
gives probabilities that vary smoothly.
"""

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.tissue.cells import BROWN, NO_NUCLEUS, Cells
from imaging.tissue.quality import Quality
from imaging.tissue.score import CoreScore, expected_level, level_from_grades
from imaging.versions import CORE_ANALYSIS_VERSION
from imaging.vocabulary import INTENSITIES, LEVELS, QUANTITIES

# The table comes down to two readings. With I(s) the intensity that a share s of the cells reaches,
# the level is the greater of I(25%) and I(a few per cent) - 1. A reader is unsure both of shares and of
# where one intensity ends, and averaging over that doubt gives probabilities that vary smoothly.

INTENSITY_THRESHOLDS = np.array([0.13, 0.3, 0.53])
"""A cell's DAB, in optical density, from which it is weak, moderate and strong."""
MAX_DAB = 1.5
"""Darker cells count as this dark, so that a few black ones do not stand for many."""
THRESHOLD_SOFTNESS = 0.2
"""The scale of a logistic distribution, in natural logarithms of DAB."""
QUARTER_SHARES = np.linspace(0.06, 0.36, 16)
"""Shares of the weighted cells that may equal a pathologist's 25%, since a pathologist counts fewer kinds."""
MINORITY_SHARES = np.geomspace(0.015, 0.14, 16)
"""Shares of cells, the most stained, whose mean DAB may count as that of a stained minority."""

LOCATION_BOUNDARIES = np.array([0.36, 0.64])
"""The nuclear shares at which "cytoplasmic" gives way to "both", and "both" to "nuclear"."""
LOCATION_SOFTNESS = 0.03

TOP_PERCENTS = (1, 5, 10, 25, 50, 75)


def intensity_grades(dab: np.ndarray) -> np.ndarray:
    """Each cell's index in INTENSITIES."""
    return np.searchsorted(INTENSITY_THRESHOLDS, dab, side="right")


def intensity_shares(dab: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(intensity_grades(dab), weights, minlength=len(INTENSITIES)) / weights.sum()


def dab_reached_by(shares: np.ndarray, dab: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each share, the amount of DAB that this share of the (weighted) cells reaches or passes."""
    order = np.argsort(-dab)
    return np.interp(shares, np.cumsum(weights[order]) / weights.sum(), dab[order])


def _mean_of_top(shares: np.ndarray, dab: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-dab)
    portions = np.append(0, weights[order] / weights.sum())
    return np.interp(shares, np.cumsum(portions), np.cumsum(portions * np.append(0, dab[order]))) / shares


def level_probabilities(dab: np.ndarray, weights: np.ndarray) -> np.ndarray:
    reached = np.stack(
        [
            dab_reached_by(QUARTER_SHARES, dab, weights),
            _mean_of_top(MINORITY_SHARES, np.minimum(dab, MAX_DAB), weights),
        ]
    )
    odds = (reached[..., None] / INTENSITY_THRESHOLDS) ** (1 / THRESHOLD_SOFTNESS)
    by_many, by_some = odds / (1 + odds)
    by_many[:, :2] = np.maximum(by_many[:, :2], by_some[:, 1:])
    return -np.diff([1, *by_many.mean(axis=0), 0]) + 0.0


def grade_core(cells: Cells, weights: np.ndarray, *, nuclei_resolved: bool) -> CoreScore:
    probabilities = level_probabilities(cells.dab, weights)
    level = int(probabilities.argmax())
    shares = intensity_shares(cells.dab, weights)
    intensity, quantity = _grades_for(LEVELS[level], shares)
    locations = location_probabilities(cells, weights) if nuclei_resolved and level > 0 else None
    return CoreScore(
        level_probabilities=probabilities,
        h_score=float(100 * shares @ np.arange(len(INTENSITIES))),
        intensity=intensity,
        quantity=quantity,
        stained_share=float(shares[1:].sum()),
        cells=int(np.count_nonzero(cells.kind != NO_NUCLEUS)) if nuclei_resolved else None,
        location_probabilities=locations,
    )


def _grades_for(level: str, shares: np.ndarray) -> tuple[str, str]:
    """Of the table's entries for this level, the one nearest to the measured shares of each intensity."""
    reaching = np.cumsum(shares[::-1])[::-1]
    if level == LEVELS[0] and reaching[1] < MINORITY_SHARES[0]:
        return INTENSITIES[0], QUANTITIES[0]
    spans = {"<25%": (MINORITY_SHARES.mean() / 2, 0.25), "75%-25%": (0.25, 0.75), ">75%": (0.75, 1.0)}
    misfits = {
        (intensity, quantity): max(low - reaching[grade], reaching[grade] - high, 0) / low
        for grade, intensity in enumerate(INTENSITIES[1:], start=1)
        for quantity, (low, high) in spans.items()
        if level_from_grades(intensity, quantity) == level
    }
    return min(misfits, key=misfits.__getitem__)


def nuclear_share(cells: Cells, weights: np.ndarray) -> float:
    """Nuclear DAB over nuclear plus cytoplasmic DAB, in the stained cells: 0.5 where the two are equal."""
    weight = weights * cells.dab * (cells.kind != NO_NUCLEUS)
    nuclear, cytoplasmic = weight @ cells.nucleus_dab, weight @ cells.cytoplasm_dab
    return float(nuclear / max(nuclear + cytoplasmic, 1e-9))


def location_probabilities(cells: Cells, weights: np.ndarray) -> np.ndarray:
    past = 1 / (1 + np.exp((LOCATION_BOUNDARIES - nuclear_share(cells, weights)) / LOCATION_SOFTNESS))
    return -np.diff([1, *past, 0])


def scorer_features(
    cells: Cells, weights: np.ndarray, quality: Quality, *, nuclei_resolved: bool
) -> FeatureSet:
    """The scorer's own measurements, as one row of features for a trained model."""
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
