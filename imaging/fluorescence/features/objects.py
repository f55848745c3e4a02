"""Features of the above-threshold objects, after Boland and Murphy (2001)."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.fluorescence.features import kernels
from imaging.fluorescence.features.basics import Ellipses
from imaging.fluorescence.features.columns import Columns
from imaging.fluorescence.features.regions import GREYS, Regions
from imaging.statistics import ratio


def separated(regions: Regions, mask: np.ndarray) -> np.ndarray:
    """The mask without the pixels that would join objects of two regions."""
    owners = regions.labels.astype(np.float32) * mask
    return mask & (cv2.dilate(owners, np.ones((3, 3), np.uint8)) == owners)


def centres_of_fluorescence(regions: Regions, plane: np.ndarray) -> np.ndarray:
    """Each region's intensity-weighted centre, as (x, y) in pixels."""
    sums = np.zeros((regions.count, 3), np.int64)
    kernels.sum_positions(regions.runs, plane.ravel(), plane.shape[1], sums)
    return ratio(sums[:, 1:], sums[:, :1])


@dataclass(frozen=True)
class Objects:
    """Connected patches of a mask: each one's region (from 0), area in pixels, centre and elongation."""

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


def euler_numbers(regions: Regions, mask: np.ndarray) -> np.ndarray:
    """Objects minus holes: pixels, minus the links between neighbours, plus the faces that links enclose."""
    padded = np.pad(mask, 1)
    east, south, south_east, south_west = padded[1:-1, 2:], padded[2:, 1:-1], padded[2:, 2:], padded[2:, :-2]
    # A diagonal link counts only where no side neighbour already joins its ends.
    west = padded[1:-1, :-2]
    links = east + south + (south_east & ~(east | south)) + (south_west & ~(west | south))
    share = mask * (3 + (east & south & south_east) - links)
    return regions.histograms(share, 4)[:, 1:] @ np.arange(-1, 2)


def object_features(
    regions: Regions, protein: np.ndarray, mask: np.ndarray, objects: Objects, pixel_size: float
) -> Columns:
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


def distance_features(objects: Objects, centres: Mapping[str, np.ndarray], pixel_size: float) -> Columns:
    """How far objects lie from the centre of fluorescence of each channel."""
    columns: Columns = {}
    for role, centre in centres.items():
        distance = np.hypot(*(objects.centre - centre[objects.owner]).T) * pixel_size
        columns |= objects.summary(f"object_distance_{role}", distance, pixel_size)
        if role != "protein":
            columns[f"centre_offset_{role}"] = np.hypot(*(centres["protein"] - centre).T) * pixel_size
    return columns
