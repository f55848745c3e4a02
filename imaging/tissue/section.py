"""Looks a section over at low power, then measures its cells at high power, a tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from imaging.tissue.artefacts import find_black, find_folds
from imaging.tissue.cells import Cells, measure_cells
from imaging.tissue.epithelium import epithelium_weights
from imaging.tissue.filters import resize_mask
from imaging.tissue.nuclei import BORDER
from imaging.tissue.pyramid import Pyramid
from imaging.tissue.scale import Scale, settle_scale
from imaging.tissue.stains import UNIT_VECTOR, Absorbance, Stains, absorbance, counterstain_blueness, unmix
from imaging.tissue.tissue_mask import map_tissue
from imaging.tissue.white_point import find_background

GLANCE_SIDE = 384
SURVEY_PIXEL = 4.0
"""Microns."""
SURVEY_SIDES = (48, 2500)
TILE = 1400
MARGIN = 32
MOST_MAGENTA = 0.33


class UnusableError(Exception):
    """The image reads, but shows nothing that can be scored."""


@dataclass(frozen=True)
class Section:
    """What low power shows. The planes share one grid of about SURVEY_PIXEL microns."""

    pyramid: Pyramid
    scale: Scale
    white: np.ndarray
    white_source: str
    blueness: float
    light: Absorbance
    tissue: np.ndarray
    artefacts: np.ndarray
    epithelium: np.ndarray
    scanned_share: float

    @property
    def fine_zoom(self) -> float:
        """To one micron a pixel. Enlarging adds nothing but a common grid, so it has limits."""
        limit = max(1.0, min(8.0, 6000 / self.pyramid.side))
        return min(self.scale.pixel_size, limit)

    def stains_of(self, rgb: np.ndarray) -> tuple[Stains, np.ndarray]:
        """The stains, and the mask of black pigment, of any view of this section."""
        light = absorbance(rgb, self.white)
        stains = unmix(light, self.blueness)
        pigment, saturated = find_black(rgb, light)
        if saturated.any():
            stains.dab[saturated] = UNIT_VECTOR * light.density[saturated]
            stains.haematoxylin[saturated] = 0
        stains.dab[pigment] = stains.haematoxylin[pigment] = 0
        return stains, pigment


def survey_section(
    pyramid: Pyramid, *, pixel_size: float | None = None, metadata_pixel_size: float | None = None
) -> Section:
    glance = pyramid.within(GLANCE_SIDE)
    background = find_background(glance, pyramid)
    outline = map_tissue(glance, background)
    if not outline.tissue.any():
        raise UnusableError("no tissue found: the image shows only glass, dust or lettering")
    if outline.magenta[outline.tissue].sum() > MOST_MAGENTA * outline.light.density[outline.tissue].sum():
        raise UnusableError("the stain is pink or red (eosin, or a red chromogen), not DAB with haematoxylin")
    scale = settle_scale(pyramid, outline.tissue, background, option=pixel_size, metadata=metadata_pixel_size)

    side = np.clip(pyramid.side * scale.pixel_size / SURVEY_PIXEL, *SURVEY_SIDES)
    zoom = min(side / pyramid.side, 2.0)
    survey = map_tissue(pyramid.zoomed(zoom), background)
    # The glance is often the finer view, and so the better judge of lettering.
    ink = survey.ink | resize_mask(outline.ink, survey.ink.shape)
    tissue = survey.tissue & ~ink
    if not tissue.any():
        raise UnusableError("no tissue found: what the image shows is too small or too faint")
    blueness = counterstain_blueness(survey.light, tissue)
    stains = unmix(survey.light, blueness)
    folds = find_folds(stains, tissue, scale.pixel_size / zoom) & tissue
    return Section(
        pyramid=pyramid,
        scale=scale,
        white=background.white,
        white_source=background.source,
        blueness=blueness,
        light=survey.light,
        tissue=tissue & ~folds,
        artefacts=ink | folds,
        epithelium=epithelium_weights(stains, tissue, scale.pixel_size / zoom),
        scanned_share=1 - float(background.padding.mean()),
    )


def find_cells(section: Section) -> Cells:
    """Every cell of the section, with `points` on the grid of `section.fine_zoom`."""
    rgb = section.pyramid.zoomed(section.fine_zoom)
    tissue = resize_mask(section.tissue, rgb.shape)
    left, top, width, height = cv2.boundingRect(tissue.view(np.uint8))
    parts = []
    for rows, own_rows in _spans(top, height):
        for columns, own_columns in _spans(left, width):
            if not tissue[rows, columns].any():
                continue
            tile = cv2.copyMakeBorder(
                rgb[rows, columns], *[BORDER] * 4, cv2.BORDER_CONSTANT, value=section.white.tolist()
            )
            stains, pigment = section.stains_of(tile)
            cells = measure_cells(stains, np.pad(tissue[rows, columns], BORDER) & ~pigment)
            cells.points[:] += (columns.start - BORDER, rows.start - BORDER)
            lowest, highest = np.transpose([own_columns, own_rows])
            parts.append(cells.select(((cells.points >= lowest) & (cells.points < highest)).all(axis=1)))
    return Cells.join(parts)


def at_cells(plane: np.ndarray, cells: Cells, section: Section) -> np.ndarray:
    """The value under each cell, of a plane of any size that covers the image."""
    fine_size = np.array([section.pyramid.width, section.pyramid.height]) * section.fine_zoom
    size = np.array(plane.shape[::-1])
    columns, rows = np.minimum(((cells.points + 0.5) / fine_size * size).astype(int), size - 1).T
    return plane[rows, columns]


def _spans(start: int, length: int) -> Iterator[tuple[slice, tuple[int, int]]]:
    """Overlapping tiles along one axis, each with the stretch whose cells are its own."""
    edges = np.linspace(start, start + length, -(-length // TILE) + 1).astype(int).tolist()
    for low, high in pairwise(edges):
        yield slice(max(0, low - MARGIN), high + MARGIN), (low, high)
