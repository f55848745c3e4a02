"""Where in the cell the protein lies, what it looks like there, and what it lies on."""

from itertools import pairwise

import cv2
import numpy as np

from imaging.fluorescence.features.columns import DARK, Columns
from imaging.fluorescence.features.compartments import compartment_features
from imaging.fluorescence.features.filters import BANDS, curvature, sampled, spots_and_ridges
from imaging.fluorescence.features.moments import Moments
from imaging.fluorescence.features.peaks import peak_features
from imaging.fluorescence.features.profile import profile_features
from imaging.fluorescence.features.regions import quantiles
from imaging.fluorescence.features.scene import Scene
from imaging.fluorescence.features.zones import COMPARTMENTS, MAIN_COMPARTMENTS, Zone
from imaging.planes import blur

PERCENTILES = (10, 50, 90, 99)


def structure_features(scene: Scene, protein: np.ndarray, blurred: np.ndarray) -> Columns:
    """`blurred` is the protein as float32 under the FINEST_BLUR."""
    zones = scene.zones
    levels = scene.split_blur.levels(blurred)
    listed = [zones.listed(level) for level in levels]
    variables = {"light": listed[0], "smooth": listed[1], "broad": listed[3]}
    variables["grain"] = zones.listed(sampled(protein)) - listed[0]
    for band, (sharper, wider) in zip(BANDS, pairwise(listed), strict=True):
        variables[band] = sharper - wider
        variables[f"{band}_bright"] = np.maximum(variables[band], 0) ** 2
    softer = blur(blurred, 1.6)
    shapes = {
        "fine": spots_and_ridges([sampled(part) for part in curvature(blur(blurred, 0.6))], reach=1.5),
        "medium": spots_and_ridges(curvature(sampled(softer)), reach=2.5),
    }
    for size, responses in shapes.items():
        variables |= {f"{size}_{shape}": zones.listed(response) for shape, response in responses.items()}

    moments = Moments.of(zones, variables | scene.surroundings)
    brightness = moments.over(COMPARTMENTS["cell"]).mean("light") + DARK
    columns = profile_features(scene, protein, listed[0]) | _percentiles(scene, levels[0], brightness)
    columns |= compartment_features(moments, brightness)
    peaks = {"spot": _sampled_maximum(blurred - softer), "blob": levels[1] - levels[3]}
    for name, response in peaks.items():
        columns |= peak_features(scene, name, response, brightness)
    return columns


def _sampled_maximum(plane: np.ndarray) -> np.ndarray:
    """Sampled so that no narrow peak falls between the samples."""
    return sampled(cv2.dilate(plane, np.ones((2, 2), np.uint8), anchor=(0, 0)))


def _percentiles(scene: Scene, smooth: np.ndarray, brightness: np.ndarray) -> Columns:
    # Square-root bins keep dim cells apart, where whole grey levels would not.
    roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(smooth, 0)), alpha=8)
    histograms = scene.zones.parts.histograms(roots, 129).reshape(-1, len(Zone), 129)
    columns = {}
    for name in MAIN_COMPARTMENTS:
        counts = histograms[:, COMPARTMENTS[name]].sum(axis=1)
        values = (quantiles(counts, tuple(rank / 100 for rank in PERCENTILES)) / 8) ** 2 + DARK
        values[~counts.any(axis=1)] = np.nan
        for rank, value in zip(PERCENTILES, values.T, strict=True):
            columns[f"{name}_percentile_{rank}"] = value / brightness
        columns[f"{name}_peak_to_median"] = values[:, 3] / values[:, 1]
    return columns
