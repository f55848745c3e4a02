"""Surveys a section at low magnification: its white point, pixel size, tissue, stains and artefacts."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from imaging.planes import Pyramid, resize_mask
from imaging.tissue.artefacts import find_black, find_folds, find_granules
from imaging.tissue.filters import grow, shrink
from imaging.tissue.networks import BLOCK, NUCLEUS_PIXEL, NUCLEUS_STRIDE, find_nuclei, shrunk, strips
from imaging.tissue.scale import Scale, find_scale
from imaging.tissue.stains import UNIT_VECTOR, Absorbance, Stains, absorbance, counterstain_blueness, unmix
from imaging.tissue.tissue_mask import Background, find_background, map_tissue

THUMBNAIL_SIDE = 384
SURVEY_PIXEL = 4.0
"""Microns."""
SURVEY_SIDES = (48, 2500)
LOW_POWER_BLUR = 5.0
"""Microns. A thumbnail and a full scan look alike under this much blur."""
MAX_MAGENTA = 0.33
MAX_BLACK_SPOT = 50.0
"""Microns, with the margin that ink is given."""
MAX_VIEW_SIDE = 6000


class UnusableError(Exception):
    """The image can be read, but shows nothing that can be scored."""


@dataclass(frozen=True)
class Section:
    """A section at low magnification. The planes share one grid of about SURVEY_PIXEL microns."""

    pyramid: Pyramid
    scale: Scale
    white: np.ndarray
    white_source: str
    blueness: float
    light: Absorbance
    stains: Stains
    tissue: np.ndarray
    """What is scored: `whole_tissue`, within the user's region."""
    whole_tissue: np.ndarray
    artefacts: np.ndarray
    scanned_share: float

    @property
    def survey_pixel_size(self) -> float:
        return self.scale.pixel_size * self.pyramid.side / max(self.tissue.shape)

    @property
    def view_pixel_size(self) -> float:
        """That of the nucleus network, unless it would enlarge the image past MAX_VIEW_SIDE."""
        return max(NUCLEUS_PIXEL, self.scale.pixel_size / max(1.0, MAX_VIEW_SIDE / self.pyramid.side))

    @cached_property
    def view(self) -> np.ndarray:
        """The image at about `view_pixel_size`, with sides that are multiples of BLOCK."""
        zoom = self.scale.pixel_size / self.view_pixel_size
        size = [
            BLOCK * max(1, round(side * zoom / BLOCK)) for side in (self.pyramid.width, self.pyramid.height)
        ]
        image = self.pyramid.halved(max(0, int(-np.log2(zoom))))
        return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if zoom < 1 else cv2.INTER_CUBIC)

    @cached_property
    def nuclei(self) -> np.ndarray:
        """What `find_nuclei` gives for the view. Glass is skipped."""
        planes = np.zeros((3, *(side // NUCLEUS_STRIDE for side in self.view.shape[:2])), np.float32)
        planes[:2] = -10
        for (rows, columns), own in strips(self.whole_tissue, self.view.shape, margin=BLOCK):
            found = find_nuclei(self.view[rows, columns], self.white)
            planes[:, shrunk(own), shrunk(columns)] = found[:, shrunk(own, by=rows.start)]
        return planes

    def within(self, region: np.ndarray) -> Section:
        tissue = self.tissue & resize_mask(region, self.tissue.shape)
        if not tissue.any():
            raise UnusableError("no tissue found within the region")
        return replace(self, tissue=tissue)

    def to_image(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """From (x, y) indices of a plane that covers the image, to positions in the image's own pixels."""
        return (points + 0.5) * (self.pyramid.width / shape[1], self.pyramid.height / shape[0])

    def under(self, points: np.ndarray, plane: np.ndarray) -> np.ndarray:
        """The values at positions in the image, of a plane of any size that covers it."""
        size = np.array(plane.shape[::-1])
        indices = (points * size / (self.pyramid.width, self.pyramid.height)).astype(int)
        columns, rows = np.minimum(indices, size - 1).T
        return plane[rows, columns]

    def stains_of(self, rgb: np.ndarray, pixel_size: float | None = None) -> tuple[Stains, np.ndarray]:
        """The stains, and the mask of pigment, of a view whose pixels are the image's or of this size."""
        light = absorbance(rgb, self.white)
        stains = unmix(light, self.blueness)
        pigment, saturated = find_black(rgb, light)
        if saturated.any():
            stains.dab[saturated] = UNIT_VECTOR * light.density[saturated]
            stains.haematoxylin[saturated] = 0
        pigment = pigment | find_granules(light, stains.dab, pixel_size or self.scale.pixel_size)
        stains.dab[pigment] = stains.haematoxylin[pigment] = 0
        return stains, pigment


def survey_section(
    pyramid: Pyramid,
    *,
    pixel_size: float | None = None,
    metadata_pixel_size: float | None = None,
    from_atlas: bool = False,
) -> Section:
    """Surveys an RGB image. The pixel sizes, the user's and the file's, are in microns.

    Raises UnusableError if there is no tissue, or if its stain is not DAB with haematoxylin.
    """
    thumbnail = pyramid.within(THUMBNAIL_SIDE)
    background = find_background(thumbnail, pyramid)
    outline = map_tissue(thumbnail, background)
    if not outline.tissue.any():
        raise UnusableError("no tissue found: the image shows only glass, dust or lettering")
    if outline.magenta[outline.tissue].sum() > MAX_MAGENTA * outline.light.density[outline.tissue].sum():
        raise UnusableError("the stain is pink or red (eosin, or a red chromogen), not DAB with haematoxylin")
    pyramid = _without_padding(pyramid, background)
    scale = find_scale(
        pyramid,
        outline.tissue,
        background.white,
        option=pixel_size,
        metadata=metadata_pixel_size,
        from_atlas=from_atlas,
    )

    side = np.clip(pyramid.side * scale.pixel_size / SURVEY_PIXEL, *SURVEY_SIDES)
    zoom = min(side / pyramid.side, 2.0)
    view, step = pyramid.zoomed(zoom), scale.pixel_size / zoom
    survey = map_tissue(view, background)
    # The thumbnail is often the finer view, so it shows lettering better.
    ink = survey.ink | resize_mask(outline.ink, survey.ink.shape)
    tissue = survey.tissue & ~ink
    if scale.pixel_size < 1:  # A black spot this small may be a strongly stained nucleus: high power tells.
        _, pieces, statistics, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
        spots = ink & (statistics[:, cv2.CC_STAT_AREA] * step**2 < MAX_BLACK_SPOT**2)[pieces]
        tissue, ink = tissue | (spots & grow(shrink(grow(tissue, 5), 5), 2)), ink & ~spots
    if not tissue.any():
        raise UnusableError("no tissue found: what the image shows is too small or too faint")
    view = np.where(ink[..., None], background.white.round().astype(np.uint8), view)
    light = absorbance(
        _at_low_power(view, pixel_size=step, source_pixel_size=scale.pixel_size), background.white
    )
    blueness = counterstain_blueness(light, tissue)
    stains = unmix(light, blueness)
    folds = find_folds(stains, tissue, step)
    return Section(
        pyramid=pyramid,
        scale=scale,
        white=background.white,
        white_source=background.source,
        blueness=blueness,
        light=light,
        stains=stains,
        tissue=(flat := tissue & ~folds),
        whole_tissue=flat,
        artefacts=ink | folds,
        scanned_share=1 - float(background.padding.mean()),
    )


def _without_padding(pyramid: Pyramid, background: Background) -> Pyramid:
    """The image with glass wherever it was never scanned."""
    if not background.padding.any():
        return pyramid
    rgb = pyramid.halved(0).copy()
    rgb[resize_mask(background.padding, rgb.shape)] = background.white.round()
    return Pyramid(rgb)


def _at_low_power(view: np.ndarray, *, pixel_size: float, source_pixel_size: float) -> np.ndarray:
    """A view blurred to LOW_POWER_BLUR in all, counting the blur that its source came with."""
    missing = LOW_POWER_BLUR**2 - (source_pixel_size / 2) ** 2
    return cv2.GaussianBlur(view, (0, 0), max(np.sqrt(max(missing, 0)) / pixel_size, 0.3))
