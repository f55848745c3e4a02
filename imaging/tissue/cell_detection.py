"""Measures every cell of a section: at high power where the image allows it, a tile at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from imaging.planes import resize_mask
from imaging.tissue.cells import NO_NUCLEUS, Cells, measure_cells
from imaging.tissue.filters import ramp
from imaging.tissue.nuclei import BORDER
from imaging.tissue.sampling import lattice
from imaging.tissue.section import Section

TILE = 1400
MARGIN = 32
FADING_DETAIL = (0.9, 2.0)
"""Microns a pixel between which membranes, granules and at last nuclei blur away."""
DILUTION = 2.15
"""A cell's DAB at high power over that at low power, as measured on whole Atlas cores."""
PLACE_SPACING = 3
"""Survey pixels, which come to about one cell."""


def find_cells(section: Section) -> Cells:
    """The cells, with `points` in the image's own pixels.

    As detail fades, a cell's DAB shifts to its low-power reading, which shrinking or compressing the image
    leaves alone.
    """
    faded = float(ramp(np.array(section.scale.pixel_size), *FADING_DETAIL))
    cells = _at_high_power(section) if faded < 1 else _evenly_spaced(section)
    low_power = DILUTION * section.under(cells.points, section.stains.dab)
    return replace(cells, dab=(1 - faded) * cells.dab + faded * low_power)


def _evenly_spaced(section: Section) -> Cells:
    """Cell-sized places, which stand in for cells that are too small to see."""
    points = section.to_image(lattice(section.tissue, PLACE_SPACING), section.tissue.shape)
    unknown = np.zeros(len(points))
    return Cells(
        points=points,
        kind=np.full(len(points), NO_NUCLEUS),
        dab=unknown,
        nucleus_dab=unknown,
        cytoplasm_dab=unknown,
        haematoxylin=unknown,
        area=np.full(len(points), (PLACE_SPACING * section.survey_pixel_size) ** 2),
    )


def _at_high_power(section: Section) -> Cells:
    # To one micron a pixel, unless that would enlarge an image that is large already.
    zoom = min(section.scale.pixel_size, max(1.0, 6000 / section.pyramid.side))
    rgb = section.pyramid.zoomed(zoom)
    tissue = resize_mask(section.tissue, rgb.shape)
    left, top, width, height = cv2.boundingRect(tissue.view(np.uint8))
    glass = section.white.tolist()
    parts = []
    for rows, own_rows in _spans(top, height):
        for columns, own_columns in _spans(left, width):
            margins = (BORDER, BORDER, BORDER, BORDER)
            tile = cv2.copyMakeBorder(rgb[rows, columns], *margins, cv2.BORDER_CONSTANT, value=glass)
            stains, pigment = section.stains_of(tile)
            cells = measure_cells(stains, np.pad(tissue[rows, columns], BORDER) & ~pigment)
            cells.points[:] += (columns.start - BORDER, rows.start - BORDER)
            lowest, highest = np.transpose([own_columns, own_rows])
            parts.append(cells.select(((cells.points >= lowest) & (cells.points < highest)).all(axis=1)))
    cells = Cells.join(parts)
    return replace(cells, points=section.to_image(cells.points, rgb.shape))


def _spans(start: int, length: int) -> Iterator[tuple[slice, tuple[int, int]]]:
    """Overlapping tiles along one axis, each with the stretch whose cells are its own."""
    edges = np.linspace(start, start + length, max(1, -(-length // TILE)) + 1).astype(int).tolist()
    for low, high in pairwise(edges):
        yield slice(max(0, low - MARGIN), high + MARGIN), (low, high)
