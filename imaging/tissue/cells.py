"""Finds the cells of a section, and measures the DAB in each one's nucleus, cytoplasm and membrane.

A network gives the centre and the body of each nucleus. Rays from the centre then find the nucleus's edge,
and sample the cytoplasm from there to the next nucleus. A membrane is a thin line that crosses a ray.
"""

from dataclasses import dataclass, fields, replace

import cv2
import numpy as np
from numba import njit

from imaging.tissue.networks import NUCLEUS_PIXEL, NUCLEUS_STRIDE, find_centres, shrunk, strips
from imaging.tissue.section import Section

RAYS = 16
DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS).view(float).reshape(RAYS, 2)
"""The (x, y) direction of each ray."""
MARGIN = 32
# In pixels of NUCLEUS_PIXEL microns.
MAX_NUCLEUS_RADIUS = 14
CYTOPLASM_REACH = 9
CELL_WIDTH = 5

FADING_DETAIL = (1.1, 2.0)
"""Microns a pixel between which membranes, granules and at last nuclei blur away."""
DILUTION = 2.15
"""A cell's DAB at high power over that at low power, as measured on whole Atlas cores."""
SITE_SPACING = 3
"""Survey pixels, which come to about one cell."""


@dataclass(frozen=True)
class Cells:
    """Arrays with a row for each cell. Lengths are in the image's pixels, and stains in optical density."""

    points: np.ndarray
    """(x, y) of the nucleus's centre."""
    nucleus_radii: np.ndarray
    """From the centre to the nucleus's edge, along each of DIRECTIONS."""
    cell_radii: np.ndarray
    nucleus_dab: np.ndarray
    cytoplasm_dab: np.ndarray
    """The mean of the darker half of the cytoplasm, because the eye goes by granules."""
    membrane_dab: np.ndarray
    """The mean of the darkest quarter of the membrane."""
    membrane_rays: np.ndarray
    """The membrane's DAB on each ray, which shows how complete it is."""
    around_dab: np.ndarray
    """The median just outside the nucleus, which a neighbour's stained nucleus does not raise."""
    haematoxylin: np.ndarray
    """In the nucleus."""

    def __len__(self) -> int:
        return len(self.points)

    def select(self, chosen: np.ndarray) -> Cells:
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def outlines(self, radii: np.ndarray) -> np.ndarray:
        """(cells, RAYS, 2) corners, from `nucleus_radii` or `cell_radii`."""
        return self.points[:, None] + radii[..., None] * DIRECTIONS


@dataclass(frozen=True)
class FoundCells:
    """All that a score rests on. `types`, `counted` and `grades` have an entry for each of `cells`."""

    cells: Cells
    types: np.ndarray
    """Indices in TISSUE_TYPES."""
    counted: np.ndarray
    grades: np.ndarray
    """0 to 3, in `compartment`."""
    compartment: str
    type_map: np.ndarray
    """Covers the image: 0 for glass and what is not scored, and else 1 + the index in TISSUE_TYPES."""
    are_nuclei: bool
    """False in an image too coarse to show nuclei, where the cells are evenly spaced sites."""


def shows_nuclei(section: Section) -> bool:
    return section.view_pixel_size < 1.5 * NUCLEUS_PIXEL and section.scale.pixel_size < FADING_DETAIL[1]


def find_cells(section: Section) -> Cells:
    """In an image too coarse to show nuclei, evenly spaced sites stand in for the cells.

    As detail fades, a cell's DAB shifts to its low-power reading, which shrinking the image leaves alone.
    """
    if not shows_nuclei(section):
        return _sites(section)
    cells = _detect(section)
    faded = np.interp(section.scale.pixel_size, FADING_DETAIL, (0, 1))
    low_power = DILUTION * section.under(cells.points, section.stains.dab)
    return replace(cells, cytoplasm_dab=(1 - faded) * cells.cytoplasm_dab + faded * low_power)


def _sites(section: Section) -> Cells:
    places = SITE_SPACING * np.argwhere(section.tissue[::SITE_SPACING, ::SITE_SPACING])[:, ::-1]
    points = section.to_image(places, section.tissue.shape)
    dab = DILUTION * section.under(points, section.stains.dab)
    rays = np.ones((len(points), RAYS), np.float32)
    radii = rays * SITE_SPACING / 2 * section.survey_pixel_size / section.scale.pixel_size
    haematoxylin = section.under(points, section.stains.haematoxylin)
    return Cells(points, radii / 2, radii, dab, dab, dab, rays * dab[:, None], dab, haematoxylin)


def _detect(section: Section) -> Cells:
    rgb = section.view
    zoom = section.pyramid.side / max(rgb.shape[:2])
    parts = []
    for window, own in strips(section.tissue, rgb.shape, margin=MARGIN):
        corner = np.array([window[1].start, window[0].start])
        centres, bodies, _ = section.nuclei[:, shrunk(window[0]), shrunk(window[1])]
        points = NUCLEUS_STRIDE * (find_centres(centres)[0] + 0.5) - 0.5
        in_nucleus = cv2.resize(bodies, None, fx=NUCLEUS_STRIDE, fy=NUCLEUS_STRIDE) > 0
        owners = np.full(in_nucleus.shape, -1, np.int32)
        _claim(owners, points, MAX_NUCLEUS_RADIUS)
        stains, pigment = section.stains_of(rgb[window], section.view_pixel_size)
        nucleus_radii, cell_radii, *measured = _measure(
            points, owners, in_nucleus, stains.dab, stains.haematoxylin, pigment, DIRECTIONS
        )
        rows = points[:, 1] + corner[1]
        cells = Cells(
            section.to_image(points + corner, rgb.shape), zoom * nucleus_radii, zoom * cell_radii, *measured
        )
        is_own = (rows >= own.start - 0.5) & (rows < own.stop - 0.5) & np.isfinite(cells.nucleus_dab)
        parts.append(cells.select(is_own & section.under(cells.points, section.tissue)))
    return Cells(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Cells)))


@njit(cache=True)
def _claim(owners: np.ndarray, points: np.ndarray, reach: int) -> None:
    """Gives each pixel the index of the nearest point within reach."""
    nearest = np.full(owners.shape, np.float32(reach * reach))
    for cell, (x, y) in enumerate(points):
        for row in range(max(0, int(y) - reach), min(owners.shape[0], int(y) + reach + 1)):
            for column in range(max(0, int(x) - reach), min(owners.shape[1], int(x) + reach + 1)):
                distance = (row - y) ** 2 + (column - x) ** 2
                if distance < nearest[row, column]:
                    nearest[row, column], owners[row, column] = distance, cell


@njit(cache=True, inline="always")
def _at(plane: np.ndarray, x: float, y: float) -> float:
    """Interpolated. Positions are at least a pixel inside the plane."""
    column, row = int(x), int(y)
    right, down = x - column, y - row
    upper = plane[row, column] * (1 - right) + plane[row, column + 1] * right
    return (
        upper * (1 - down)
        + (plane[row + 1, column] * (1 - right) + plane[row + 1, column + 1] * right) * down
    )


@njit(cache=True)
def _darker_half(values: np.ndarray) -> float:
    """About the mean of the upper half, without sorting: the mean plus the mean absolute deviation."""
    if not len(values):
        return 0.0
    mean, deviation = values.mean(), 0.0
    for value in values:
        deviation += abs(value - mean)
    return mean + deviation / len(values)


@njit(cache=True)
def _measure(
    points: np.ndarray,
    owners: np.ndarray,
    in_nucleus: np.ndarray,
    dab: np.ndarray,
    haematoxylin: np.ndarray,
    pigment: np.ndarray,
    directions: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of Cells after `points`. A nucleus that is all pigment has a DAB of NaN."""
    count, (height, width) = len(points), dab.shape
    nucleus_radii, cell_radii, membranes = np.zeros((3, count, RAYS), np.float32)
    nucleus, cytoplasm, membrane, around, counterstain = np.zeros((5, count), np.float32)
    samples, rims = np.empty(RAYS * (CYTOPLASM_REACH + 1), np.float32), np.empty(RAYS, np.float32)
    profile = np.empty(CYTOPLASM_REACH + 3, np.float32)
    for cell in range(count):
        x, y = points[cell]
        sampled, rimmed, area, pigmented = 0, 0, 0.0, 0.0
        for ray in range(RAYS):
            dx, dy = directions[ray]
            radius = 1
            while radius < MAX_NUCLEUS_RADIUS:
                column, row = int(x + radius * dx + 0.5), int(y + radius * dy + 0.5)
                if not (0 <= column < width and 0 <= row < height):
                    break
                if radius > 1 and not (in_nucleus[row, column] and owners[row, column] == cell):
                    break
                radius += 1
            nucleus_radii[cell, ray] = radius - 0.5
            # The outermost pixel is left out, since it is partly cytoplasm.
            for step in range(max(2, radius - 1)):
                column = min(max(int(x + step * dx + 0.5), 0), width - 1)
                row = min(max(int(y + step * dy + 0.5), 0), height - 1)
                weight = step + 0.3
                area += weight
                pigmented += weight * pigment[row, column]
                nucleus[cell] += weight * dab[row, column]
                counterstain[cell] += weight * haematoxylin[row, column]

            # From inside the nucleus's edge to just inside the next nucleus.
            length, own, free = 0, 0, 0
            while length < len(profile):
                px, py = x + (radius - 2 + length) * dx, y + (radius - 2 + length) * dy
                if not (2 <= px < width - 3 and 2 <= py < height - 3):
                    break
                column, row = int(px + 0.5), int(py + 0.5)
                profile[length] = _at(dab, px, py)
                length += 1
                if length > 2:
                    if in_nucleus[row, column] and owners[row, column] != cell:
                        if length > free + 4:
                            break
                    elif free == length - 3:
                        free += 1
                        if free <= CELL_WIDTH and owners[row, column] in (cell, -1):
                            own = free
                        is_near = free <= CELL_WIDTH or owners[row, column] == cell
                        if free > 1 and is_near and not pigment[row, column]:
                            samples[sampled] = profile[length - 1]
                            sampled += 1
            cell_radii[cell, ray] = radius - 0.5 + own
            if free > 1:
                rims[rimmed] = profile[2 + min(free // 2, 2)]
                rimmed += 1
            for place in range(2, min(length - 1, free + 2)):
                peak = profile[place]
                if peak > membranes[cell, ray] and peak >= profile[place - 1] and peak >= profile[place + 1]:
                    px, py = x + (radius - 2 + place) * dx, y + (radius - 2 + place) * dy
                    sides = max(profile[place - 2], profile[min(place + 2, length - 1)])
                    along = (
                        _at(dab, px - 1.9 * dy, py + 1.9 * dx) + _at(dab, px + 1.9 * dy, py - 1.9 * dx)
                    ) / 2
                    # A line stays dark along its length, and a granule does not.
                    membranes[cell, ray] = max(membranes[cell, ray], min(peak, 2.5 * (along - sides)))
        nucleus[cell] = nucleus[cell] / (area - pigmented) if pigmented < 0.6 * area else np.nan
        counterstain[cell] /= area
        cytoplasm[cell] = _darker_half(samples[:sampled])
        membrane[cell] = np.sort(membranes[cell])[-RAYS // 4 :].mean()
        around[cell] = np.median(rims[:rimmed]) if rimmed else 0
    return nucleus_radii, cell_radii, nucleus, cytoplasm, membrane, membranes, around, counterstain
