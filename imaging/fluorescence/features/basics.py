"""Size, shape and brightness."""

from dataclasses import dataclass

import numpy as np

from imaging.fluorescence.features.columns import Columns
from imaging.fluorescence.features.regions import GREYS, Regions, quantiles
from imaging.statistics import ratio

_QUANTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "max": 1.0}


@dataclass(frozen=True)
class Ellipses:
    """The ellipse with each region's second moments: its centre (x, y) and full axes, in pixels."""

    centre: np.ndarray
    major_axis: np.ndarray
    minor_axis: np.ndarray

    @classmethod
    def of(cls, regions: Regions) -> Ellipses:
        row, start, stop = regions.runs.T
        length, (y, left) = stop - start, np.divmod(start, regions.labels.shape[1])
        x = left + (length - 1) / 2
        terms = (x, y, x * x + (length**2 - 1) / 12, y * y, x * y)
        mx, my, xx, yy, xy = (
            np.bincount(row, term * length, regions.count) / regions.areas for term in terms
        )
        xx, yy, xy = xx - mx * mx, yy - my * my, xy - mx * my
        gap = np.hypot(xx - yy, 2 * xy)
        major, minor = (np.sqrt(8 * np.maximum(xx + yy + sign * gap, 0)) for sign in (1, -1))
        return cls(np.stack([mx, my], axis=1), major, minor)

    @property
    def eccentricity(self) -> np.ndarray:
        return np.sqrt(1 - ratio(self.minor_axis, self.major_axis, empty=1) ** 2)


def shape_features(cells: Regions, nuclear_areas: np.ndarray, pixel_size: float) -> Columns:
    ellipses = Ellipses.of(cells)
    return {
        "area": cells.areas * pixel_size**2,
        "nuclear_area": nuclear_areas * pixel_size**2,
        "major_axis": ellipses.major_axis * pixel_size,
        "minor_axis": ellipses.minor_axis * pixel_size,
        "eccentricity": ellipses.eccentricity,
    }


def intensity_features(regions: Regions, protein: np.ndarray, pixel_size: float) -> Columns:
    counts = regions.histograms(protein)
    total = counts @ GREYS
    mean = total / regions.areas
    ranks = quantiles(counts, tuple(_QUANTILES.values()))
    return {
        "intensity_total": total * pixel_size**2,
        "intensity_mean": mean,
        "intensity_sd": np.sqrt(np.maximum(counts @ GREYS**2 / regions.areas - mean**2, 0)),
        **{f"intensity_{name}": values for name, values in zip(_QUANTILES, ranks.T, strict=True)},
    }
