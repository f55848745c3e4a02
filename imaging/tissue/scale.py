"""Finds the size of a pixel: as given, or else from an Atlas core's diameter or from the look of the nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import Pyramid
from imaging.tissue.filters import convex_hull, convex_outline
from imaging.tissue.networks import run_network

ATLAS_CORE_DIAMETER = 1000.0
"""Microns."""
MIN_ROUNDNESS = 0.6
CONTRADICTION = 2.7
"""How many times larger or smaller than the estimate a pixel size must be to be rejected."""
PLACEHOLDER, PLACEHOLDER_TOLERANCE = 1.0, 1.4
"""Many programs write exactly one micron where they know no size, so the nuclei must confirm it."""
MAX_ESTIMATE = 3.0
"""Microns a pixel past which no nucleus shows, so that every coarser size looks the same."""
WINDOW, WINDOWS_ACROSS = 96, 4
BEST_OCTAVE = 0.0
"""The network is surest at about 2 ** BEST_OCTAVE microns a pixel."""


@dataclass(frozen=True)
class Scale:
    pixel_size: float
    """Microns."""
    source: str
    contradicted: bool = False


def find_scale(
    pyramid: Pyramid,
    tissue: np.ndarray,
    white: np.ndarray,
    *,
    option: float | None,
    metadata: float | None,
    from_atlas: bool,
) -> Scale:
    """`tissue` is a mask of any size. `option` is the user's pixel size, and `metadata` the file's."""
    estimate = estimate_pixel_size(pyramid, tissue, white)

    def is_within(times: float, pixel_size: float) -> bool:
        return 1 / times < min(pixel_size, MAX_ESTIMATE) / min(estimate, MAX_ESTIMATE) < times

    if option:
        return Scale(option, "given", not is_within(CONTRADICTION, option))
    if metadata and (metadata != PLACEHOLDER or is_within(PLACEHOLDER_TOLERANCE, metadata)):
        return Scale(metadata, "metadata", not is_within(CONTRADICTION, metadata))
    if from_atlas:
        radius = cv2.minEnclosingCircle(convex_outline(tissue))[1] + 0.5
        by_diameter = ATLAS_CORE_DIAMETER * max(tissue.shape) / (2 * radius * pyramid.side)
        # A fragment is no guide to the core's width.
        if convex_hull(tissue).sum() > MIN_ROUNDNESS * np.pi * radius**2 and is_within(1.6, by_diameter):
            return Scale(by_diameter, "core diameter")
    return Scale(estimate, "nuclei")


def estimate_pixel_size(pyramid: Pyramid, tissue: np.ndarray, white: np.ndarray) -> float:
    """Microns, from windows of tissue at each halving of the image, weighted to those that show nuclei best."""
    octaves, weights = [], []
    for halvings in range(6):
        image = pyramid.halved(halvings)
        if halvings and min(image.shape[:2]) < WINDOW * 0.6:
            break
        said = np.median([run_network("scale", window, white)[0] for window in _windows(image, tissue)])
        octaves.append(said - halvings)
        weights.append(np.exp(-((said - BEST_OCTAVE) ** 2)))
        if said > BEST_OCTAVE + 0.7:
            break
    return float(2 ** np.average(octaves, weights=weights))


def _windows(image: np.ndarray, tissue: np.ndarray) -> list[np.ndarray]:
    """Those that hold most tissue, spread over the image."""
    shape = np.array(image.shape[:2])
    grid = np.clip(np.rint(shape / WINDOW), 1, WINDOWS_ACROSS + 2).astype(int)
    cover = cv2.resize(tissue.astype(np.float32), tuple(grid[::-1].tolist()), interpolation=cv2.INTER_AREA)
    places = np.argwhere(cover >= 0.7 * cover.max())
    places = places[np.linspace(0, len(places) - 1, min(len(places), WINDOWS_ACROSS**2)).astype(int)]
    corners = np.clip((places + 0.5) * shape / grid - WINDOW / 2, 0, np.maximum(shape - WINDOW, 0)).astype(
        int
    )
    return [image[top : top + WINDOW, left : left + WINDOW] for top, left in corners]
