"""Finds the size of a pixel: as given, or else from an Atlas core's diameter or from the nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import Pyramid, resize
from imaging.tissue.filters import convex_hull
from imaging.tissue.networks import BLOCK, find_centres, find_nuclei
from imaging.tissue.stains import absorbance

ATLAS_CORE_DIAMETER = 1000.0
"""Microns."""
MIN_ROUNDNESS = 0.7
CONTRADICTION = 2.7
"""How many times larger or smaller than the estimate a pixel size must be to be rejected."""
PLACEHOLDER, PLACEHOLDER_TOLERANCE = 1.0, 1.4
"""Many programs write exactly one micron where they know no size, so the nuclei must confirm it."""
MAX_ESTIMATE = 3.0
"""Microns a pixel past which no nucleus shows, so that every coarser size looks the same."""
WINDOW, WINDOWS = 80, 10
OCTAVES = np.arange(-3.5, 3)
"""The pixel sizes that are tried first, as powers of two in microns."""
BEST_PIXEL = 0.62
"""Microns a pixel at which the network is surest of typical nuclei."""
NARROWEST_IMAGE = 100
"""Microns."""
USUAL_PIXEL, USUAL_WIDTH = 0.35, 650
"""Microns. Few images have both larger pixels and a greater width."""
HIDING_WARMTH = 0.25
"""Of the tissue's median. Under so much DAB the nuclei are hidden, and whole glands pass for them."""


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
    nuclei = _Nuclei(pyramid, tissue, white)
    if option:
        return Scale(option, "given", not nuclei.agree_with(option, within=CONTRADICTION))
    if metadata and metadata != PLACEHOLDER:
        return Scale(metadata, "metadata", not nuclei.agree_with(metadata, within=CONTRADICTION))
    if metadata and nuclei.agree_with(metadata, within=PLACEHOLDER_TOLERANCE):
        return Scale(metadata, "metadata")
    if from_atlas:
        # The widest circle inside the outline, since a neighbouring core can reach into the frame.
        hull = np.pad(convex_hull(tissue), 1)
        radius = float(cv2.distanceTransform(hull.view(np.uint8), cv2.DIST_L2, 5).max())
        by_diameter = ATLAS_CORE_DIAMETER * max(tissue.shape) / (2 * radius * pyramid.side)
        # A fragment is no guide to the core's width.
        is_whole = np.pi * radius**2 > MIN_ROUNDNESS * hull.sum()
        if is_whole and nuclei.agree_with(by_diameter, within=2):
            return Scale(by_diameter, "core diameter")
    return Scale(nuclei.pixel_size(), "nuclei")


class _Nuclei:
    """Tells the pixel size from the magnification at which the nucleus network is surest of what it finds.

    That is good to about 1.4 times, which is how much nuclei differ between tissues.
    """

    def __init__(self, pyramid: Pyramid, tissue: np.ndarray, white: np.ndarray) -> None:
        self.pyramid, self.tissue, self.white = pyramid, tissue, white
        reach = [side // 12 + 1 for side in tissue.shape[::-1]]
        cover = cv2.blur(tissue.astype(np.float32), reach, borderType=cv2.BORDER_CONSTANT)
        places = np.argwhere(cover > 0.85 * cover.max())
        spread = np.linspace(0, len(places) - 1, 2 * WINDOWS + 1).astype(int)[1::2]
        self.places = (places[spread] + 0.5) / tissue.shape
        self._confidences: dict[float, float] = {}

    def agree_with(self, pixel_size: float, *, within: float) -> bool:
        octave, reach = np.log2(min(pixel_size, MAX_ESTIMATE)), np.log2(within)
        # Surer here than at either limit: then the best size lies between them, with no need to find it.
        fits = [self._fit(octave + step, claimed=pixel_size) for step in (0, -reach, reach)]
        if fits[0] == max(fits):
            return True
        error = np.log2(min(self.pixel_size(pixel_size), MAX_ESTIMATE)) - octave
        return bool(abs(error) < reach or (error < 0 and self._are_hidden()))

    def _are_hidden(self) -> bool:
        overview = resize(self.pyramid.within(max(self.tissue.shape)), self.tissue.shape)
        return bool(np.median(absorbance(overview, self.white).warmth[self.tissue]) > HIDING_WARMTH)

    def pixel_size(self, claimed: float = 0) -> float:
        best = max(OCTAVES, key=lambda octave: self._fit(octave, claimed=claimed))
        near = best + np.arange(-1.5, 2, 0.5)
        fits = np.array([self._fit(octave, claimed=claimed) for octave in near])
        return float(2 ** np.average(near, weights=np.exp((fits - fits.max()) / 0.03)))

    def _fit(self, octave: float, *, claimed: float) -> float:
        """Enlarged specks look like nuclei too, so an unusual size counts against itself, unless claimed."""
        if octave not in self._confidences:
            self._confidences[octave] = self._confidence(2**octave / BEST_PIXEL)
        too_coarse = octave - np.log2(max(USUAL_PIXEL, USUAL_WIDTH / self.pyramid.side, claimed))
        too_fine = np.log2(NARROWEST_IMAGE / self.pyramid.side) - octave
        return self._confidences[octave] - max(0, 0.05 * too_coarse, 0.1 * too_fine)

    def _confidence(self, zoom: float) -> float:
        """The mean probability of the nuclei in some windows of tissue, and a little for their number."""
        image = self.pyramid.halved(max(0, int(-np.log2(zoom))))
        shape = np.array(image.shape[:2])
        step = zoom * self.pyramid.side / shape.max()
        size = np.minimum(np.rint(WINDOW / step).astype(int), shape)
        corners = np.unique(np.clip(self.places * shape - size / 2, 0, shape - size).astype(int), axis=0)
        windows = np.vstack([image[top : top + size[0], left : left + size[1]] for top, left in corners])
        scaled = [max(BLOCK, 2 * round(side * step / 2)) for side in windows.shape[1::-1]]
        windows = cv2.resize(windows, scaled, interpolation=cv2.INTER_LINEAR if step < 1 else cv2.INTER_CUBIC)
        centres = find_nuclei(windows, self.white)[0]
        found = find_centres(centres, 0.25)[1]
        return float(
            (found.sum() + 1.2) / (len(found) + 4) + 0.02 * np.log((np.sum(found > 0.5) + 1) / centres.size)
        )
