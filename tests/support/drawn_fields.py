"""Fields of discs, whose right segmentation is known exactly."""

import cv2
import numpy as np

from tests.support.image_files import pillow

SHAPE = (240, 320)
CENTRES = ((60, 60), (170, 65), (270, 170), (110, 175))  # x, y
NUCLEUS_RADIUS, CELL_RADIUS = 16, 38
COLOUR_OF = {"protein": "green", "nucleus": "blue", "microtubules": "red", "er": "yellow"}


def discs(centres=CENTRES, radius=NUCLEUS_RADIUS, shape=SHAPE):
    """Labels from 1, in the order given. Where discs overlap, a pixel goes to the nearer."""
    y, x = np.indices(shape)
    distances = np.array([np.hypot(x - centre[0], y - centre[1]) for centre in centres])
    return ((distances.argmin(axis=0) + 1) * (distances.min(axis=0) <= radius)).astype(np.uint16)


def stain(density, *, seed=0, brightness=150):
    """An 8-bit picture of a density from 0 to 1, with a little texture, blur and noise."""
    random = np.random.default_rng(seed)
    texture = 1 + cv2.GaussianBlur(random.normal(0, 0.4, density.shape), (0, 0), 1)
    light = brightness * cv2.GaussianBlur(density * texture, (0, 0), 0.7)
    return np.clip(light + random.normal(4, 1.5, density.shape), 0, 255).round().astype(np.uint8)


def drawn_planes(centres=CENTRES):
    """Four channels by role, with the protein in the nuclei."""
    nuclei, cells = discs(centres) > 0, discs(centres, CELL_RADIUS) > 0
    cytoplasm = cells - 0.6 * nuclei
    densities = {
        "protein": nuclei + 0.1 * cells,
        "nucleus": nuclei,
        "microtubules": cytoplasm,
        "er": cytoplasm,
    }
    return {role: stain(density, seed=seed) for seed, (role, density) in enumerate(densities.items())}


def files_of(planes, write=pillow):
    return {f"a_{COLOUR_OF[role]}.png": write(plane) for role, plane in planes.items()}


def overlaps(truth, found):
    """For each true object, its IoU with the found object that covers most of it."""
    result = []
    for label in np.unique(truth[truth > 0]):
        inside = truth == label
        best = np.bincount(found[inside]).argmax()
        result.append((best > 0) * (inside & (found == best)).sum() / (inside | (found == best)).sum())
    return np.array(result)
