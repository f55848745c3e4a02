"""Features of shape and intensity, and of the above-threshold objects and their skeletons.

`pixel_size` is in microns, and so are the features' lengths. Planes and masks are (height, width) uint8.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numba import njit

from imaging.fluorescence.features.regions import GREYS, Columns, Regions, quantiles
from imaging.statistics import ratio

_QUANTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "max": 1.0}

# Neighbours counter-clockwise from the east, as (down, right).
_NEIGHBOURS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])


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
    """Each cell's area and nuclear area, and the axes and eccentricity of its ellipse."""
    ellipses = Ellipses.of(cells)
    return {
        "area": cells.areas * pixel_size**2,
        "nuclear_area": nuclear_areas * pixel_size**2,
        "major_axis": ellipses.major_axis * pixel_size,
        "minor_axis": ellipses.minor_axis * pixel_size,
        "eccentricity": ellipses.eccentricity,
    }


def intensity_features(regions: Regions, protein: np.ndarray, pixel_size: float) -> Columns:
    """Each region's total (grey levels times square microns), mean, SD, quartiles and maximum."""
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


@dataclass(frozen=True)
class Objects:
    """A mask's 8-connected objects: each one's region (from 0), area in pixels, centre and eccentricity."""

    regions: int
    owner: np.ndarray
    area: np.ndarray
    centre: np.ndarray
    eccentricity: np.ndarray

    @classmethod
    def find(cls, regions: Regions, mask: np.ndarray) -> Objects:
        count, components = cv2.connectedComponents(mask, connectivity=8)
        patches = Regions(components, count - 1)
        member, start, _ = patches.runs.T
        owner = np.zeros(count - 1, np.intp)
        owner[member] = regions.labels.ravel()[start] - 1
        ellipses = Ellipses.of(patches)
        return cls(regions.count, owner, patches.areas, ellipses.centre, ellipses.eccentricity)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.owner, values, self.regions)

    def summary(self, name: str, values: np.ndarray, floor: float) -> Columns:
        """Mean, variance, largest, and largest over smallest (at least `floor`) in each region."""
        count = self.total()
        mean = ratio(self.total(values), count)
        largest, smallest = np.zeros(self.regions), np.full(self.regions, np.inf)
        np.maximum.at(largest, self.owner, values)
        np.minimum.at(smallest, self.owner, values)
        return {
            f"{name}_mean": mean,
            f"{name}_variance": ratio(self.total((values - mean[self.owner]) ** 2), count),
            f"{name}_max": largest,
            f"{name}_max_to_min": largest / np.maximum(smallest, floor),
        }


def separate_objects(regions: Regions, mask: np.ndarray) -> np.ndarray:
    """The mask without the pixels that would join objects of two regions."""
    owners = regions.labels.astype(np.float32) * mask
    return mask & (cv2.dilate(owners, np.ones((3, 3), np.uint8)) == owners)


def object_features(
    regions: Regions, protein: np.ndarray, mask: np.ndarray, objects: Objects, pixel_size: float
) -> Columns:
    """The number, size and shape of each region's objects, after Boland and Murphy (2001)."""
    light = regions.joint_histograms(mask, protein, (2, 256)) @ GREYS
    area = objects.total(objects.area)
    return {
        "non_object_fluorescence": ratio(light[:, 0], light.sum(axis=1)),
        "object_count": objects.total(),
        "object_euler_number": euler_numbers(regions, mask),
        "object_area_fraction": ratio(area, regions.areas),
        "object_eccentricity": ratio(objects.total(objects.eccentricity * objects.area), area),
        "object_largest_share": ratio(objects.summary("area", objects.area, 1)["area_max"], area),
        **objects.summary("object_size", objects.area * pixel_size**2, pixel_size**2),
    }


def euler_numbers(regions: Regions, mask: np.ndarray) -> np.ndarray:
    """Objects minus holes: pixels, minus the links between neighbours, plus the faces that links enclose."""
    padded = np.pad(mask, 1)
    east, south, south_east, south_west = padded[1:-1, 2:], padded[2:, 1:-1], padded[2:, 2:], padded[2:, :-2]
    # A diagonal link counts only where no side neighbour already joins its ends.
    west = padded[1:-1, :-2]
    links = east + south + (south_east & ~(east | south)) + (south_west & ~(west | south))
    share = mask * (3 + (east & south & south_east) - links)
    return regions.histograms(share, 4)[:, 1:] @ np.arange(-1, 2)


def distance_features(objects: Objects, centres: Mapping[str, np.ndarray], pixel_size: float) -> Columns:
    """How far objects lie from the centre of fluorescence of each channel."""
    columns: Columns = {}
    for role, centre in centres.items():
        distance = np.hypot(*(objects.centre - centre[objects.owner]).T) * pixel_size
        columns |= objects.summary(f"object_distance_{role}", distance, pixel_size)
        if role != "protein":
            columns[f"centre_offset_{role}"] = np.hypot(*(centres["protein"] - centre).T) * pixel_size
    return columns


def skeleton_features(regions: Regions, protein: np.ndarray, mask: np.ndarray, pixel_size: float) -> Columns:
    """The length, branching and brightness of the objects' skeletons (Murphy, Velliste and Porreca 2003)."""
    skeleton = thin(mask)
    with_neighbours = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    by_neighbours = regions.histograms(with_neighbours * skeleton, 10)[:, 1:]
    length = by_neighbours.sum(axis=1)
    counts = regions.joint_histograms(mask + skeleton, protein, (3, 256))[:, 1:]
    light = counts @ GREYS
    pieces = by_neighbours[:, 0] + by_neighbours[:, 1] / 2
    return {
        "skeleton_length": length * pixel_size,
        "skeleton_length_per_piece": length * pixel_size / np.maximum(pieces, 1),
        "skeleton_area_fraction": ratio(length, counts.sum(axis=(1, 2))),
        "skeleton_fluorescence_fraction": ratio(light[:, 1], light.sum(axis=1)),
        "skeleton_branch_fraction": ratio(by_neighbours[:, 3:].sum(axis=1), length),
        "skeleton_end_fraction": ratio(by_neighbours[:, 1], length),
    }


def thin(mask: np.ndarray) -> np.ndarray:
    """The one-pixel-wide skeleton of a uint8 mask of 0 and 1, by Guo and Hall's (1989) algorithm."""
    padded = np.pad(mask, 1)
    outline = padded - cv2.erode(padded, np.ones((3, 3), np.uint8))
    start = np.flatnonzero(outline.view(bool))
    front, to_remove = np.empty((2, padded.size), np.int64)
    front[: len(start)] = start
    padded += outline
    _thin_in_place(
        padded.ravel(), _NEIGHBOURS @ (padded.shape[1], 1), _removable(), front, len(start), to_remove
    )
    return (padded[1:-1, 1:-1] > 0).view(np.uint8)


@cache
def _removable() -> np.ndarray:
    """Guo and Hall's conditions for deleting a pixel, as (2 turns, 256 neighbourhoods)."""
    x = (GREYS >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners, next_sides = x[::2], x[1::2], np.roll(x[::2], -1, axis=0)
    connected = (~sides & (corners | next_sides)).sum(axis=0) == 1
    thickness = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    protected = np.array([(x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]])
    return connected & (thickness >= 2) & (thickness <= 3) & ~protected


@njit(cache=True, nogil=True)
def _thin_in_place(
    pixels: np.ndarray,
    steps: np.ndarray,
    removable: np.ndarray,
    front: np.ndarray,
    size: int,
    to_remove: np.ndarray,
) -> None:
    """Thin a flat, zero-padded mask in place, looking only at the `size` pixels on its `front`.

    Pixels are 0 outside, 1 inside and 2 on the front. `steps` leads to the eight neighbours, and
    `removable[turn, neighbours as bits]` says which pixels go on even and odd turns.
    """
    turn = idle = 0
    while idle < 2:
        kept = removed = 0
        for position in range(size):
            pixel = front[position]
            code = 0
            for bit in range(8):
                code |= (pixels[pixel + steps[bit]] > 0) << bit
            if removable[turn, code]:
                to_remove[removed] = pixel
                removed += 1
            else:
                front[kept] = pixel
                kept += 1
        for position in range(removed):
            pixels[to_remove[position]] = 0
            for bit in range(8):
                neighbour = to_remove[position] + steps[bit]
                if pixels[neighbour] == 1:
                    pixels[neighbour] = 2
                    front[kept] = neighbour
                    kept += 1
        size = kept
        turn = 1 - turn
        idle = 0 if removed else idle + 1
