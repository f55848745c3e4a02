"""Finds nuclei, blue or brown. Planes are at one micron a pixel, with no tissue within BORDER of an edge.

A blue blob is a nucleus. A brown one may as well be a clump of cytoplasm, and no test of a single blob
settles that, so the neighbourhood decides: nuclear DAB lies in clean-edged blobs, and cytoplasmic DAB
wraps blue nuclei.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import blur
from imaging.tissue.sampling import density_near, disc_offsets, flat_indices, lattice, rings, sample
from imaging.tissue.stains import Stains

BORDER = 14
LEAST_BLUE = 0.035
LEAST_BROWN = 0.08
BACKGROUND_DAB = 0.05
HALF_SEEN = 1.5
"""The DAB that looks half as strong as it is."""
NEIGHBOURHOOD = 140
NUCLEUS = disc_offsets(2)[np.abs(disc_offsets(2)).sum(axis=1) <= 2]
"""The offsets at which a nucleus is measured: its middle, clear of the cytoplasm."""

_RAYS = rings(*range(1, 12), directions=12)
_EARLIER_NEIGHBOURS = np.array([(-1, -1), (0, -1), (1, -1), (-1, 0)])
_WRAPPING = rings(4.5, 6.5, 9, directions=10)


@dataclass(frozen=True)
class Nuclei:
    blue: np.ndarray
    brown: np.ndarray
    brown_bodies: np.ndarray
    """The mask of the brown nuclei, so that a large one is not taken for its neighbours' cytoplasm."""


@dataclass(frozen=True)
class _BrownBlobs:
    points: np.ndarray
    dab: np.ndarray
    floor: np.ndarray
    """The DAB of the palest cytoplasm around the blob."""
    radius: np.ndarray
    solid: np.ndarray
    clean: np.ndarray
    """Whether the DAB stops at the blob's edge, and not because blue nuclei hem it in."""


def find_nuclei(stains: Stains, tissue: np.ndarray) -> Nuclei:
    blue = _blue_blobs(stains.counterstain, tissue)
    # Shapes are judged as the eye sees them: between dark and darker there is little difference.
    seen = blur(stains.dab / (1 + stains.dab / HALF_SEEN), 0.6)
    blobs = _brown_blobs(seen, stains.counterstain, tissue)
    accepted = blobs.solid & _dab_is_nuclear(blobs, blue, seen, tissue)
    bodies = _bodies(blobs, accepted, stains.dab)
    return Nuclei(blue[~bodies[blue[:, 1], blue[:, 0]]], blobs.points[accepted], bodies)


def _peaks(plane: np.ndarray, allowed: np.ndarray, least: float) -> np.ndarray:
    """Points that are the highest within some four pixels."""
    is_peak = (plane >= cv2.dilate(plane, np.ones((5, 5), np.uint8))) & (plane > least) & allowed
    points = np.column_stack(np.divmod(np.flatnonzero(is_peak), plane.shape[1])[::-1])
    # A flat top is one peak.
    points = points[~sample(is_peak, points, _EARLIER_NEIGHBOURS).any(axis=0)]
    around = sample(plane, points, rings(3.6, directions=12)[0]).max(axis=0)
    return points[plane[points[:, 1], points[:, 0]] > around]


def _blue_blobs(counterstain: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    fine = blur(counterstain, 1.7)
    contrast = cv2.scaleAdd(cv2.blur(fine, (13, 13)), -1, fine)
    points = _peaks(contrast, tissue, LEAST_BLUE / 3)
    columns, rows = points.T
    heights = fine[rows, columns]
    return points[(heights > LEAST_BLUE) & (contrast[rows, columns] > 0.06 * heights)]


def _brown_blobs(seen: np.ndarray, counterstain: np.ndarray, tissue: np.ndarray) -> _BrownBlobs:
    points = _peaks(blur(seen, 1.9), tissue, LEAST_BROWN)
    dab = sample(seen, points, NUCLEUS).mean(axis=0)
    rays = flat_indices(tissue.shape, points, _RAYS)
    profiles = seen.ravel().take(rays)
    floor = np.minimum(np.sort(profiles.min(axis=0), axis=0)[6], dab)
    rise = dab - floor
    # Each ray ends where the DAB first falls halfway to the floor.
    lengths = np.logical_and.accumulate(profiles[:-2] > floor + rise / 2, axis=0).sum(axis=0)
    past_edge = np.take_along_axis(rays, np.minimum(lengths + 2, len(rays) - 1)[None], axis=0)[0]
    dab_outside = np.sort(seen.ravel()[past_edge], axis=0)[6]
    blue_outside = np.sort(counterstain.ravel()[past_edge], axis=0)[8]
    blue_inside = sample(counterstain, points, NUCLEUS).mean(axis=0)
    diameters = np.sort(lengths[:6] + lengths[6:] + 1, axis=0)
    solid = (diameters[0] >= 4) & (diameters[2] <= 17) & (blue_outside < blue_inside + 0.25 * dab)
    solid &= rise > 0.4 * dab
    radius = np.sort(lengths, axis=0)[8] + 1.5
    return _BrownBlobs(points, dab, floor, radius, solid, clean=solid & (dab_outside < floor + 0.17 * rise))


def _bodies(blobs: _BrownBlobs, chosen: np.ndarray, dab: np.ndarray) -> np.ndarray:
    offsets = disc_offsets(9)
    within = np.hypot(*offsets.T)[:, None] <= blobs.radius[chosen]
    bodies = np.zeros(dab.shape, bool)
    bodies.ravel()[flat_indices(dab.shape, blobs.points[chosen], offsets)[within]] = True
    return bodies


def _dab_is_nuclear(blobs: _BrownBlobs, blue: np.ndarray, dab: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """For each blob, whether the DAB of its neighbourhood looks nuclear."""

    def near(points: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return density_near(blobs.points, points, amounts, reach=NEIGHBOURHOOD) + 1e-9

    weight = blobs.dab * blobs.clean
    floor = np.average(np.append(blobs.floor, 0), weights=np.append(weight, 1e-9))
    background = max(BACKGROUND_DAB, floor)
    probes = lattice(tissue, 3)
    columns, rows = probes.T
    stain = np.maximum(dab[rows, columns] - background, 0)
    in_clean_blob = _bodies(blobs, blobs.clean, dab)[rows, columns]
    explained = near(probes, stain * in_clean_blob) / near(probes, stain)

    wrapping = np.sort(sample(dab, blue, _WRAPPING).max(axis=0), axis=0)[3]
    wrapping = np.maximum(wrapping - background, 0) * (wrapping > sample(dab, blue, NUCLEUS).mean(axis=0))
    wrapped = near(blue, wrapping) / near(blobs.points, weight)
    return explained > np.maximum(0.38, 0.12 + 0.6 * np.sqrt(wrapped))
