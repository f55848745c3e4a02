"""Reads and marks planes around many points at once. Points and offsets are (x, y) in the last axis."""

import cv2
import numpy as np

from imaging.tissue.filters import disc


def rings(*radii: float, directions: int) -> np.ndarray:
    """Offsets of shape (radii, directions, 2)."""
    angles = np.arange(directions) * 2 * np.pi / directions
    return np.multiply.outer(radii, np.stack([np.cos(angles), np.sin(angles)], axis=1))


def disc_offsets(radius: int) -> np.ndarray:
    return np.argwhere(disc(radius)) - radius


def flat_indices(shape: tuple[int, ...], points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    steps = np.array([1, shape[1]])
    return np.add.outer(np.rint(offsets).astype(int) @ steps, points @ steps)


def sample(plane: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The plane at each offset from each point, with the points in the last axis.

    The caller keeps the points further from the plane's edges than the offsets reach.
    """
    return plane.ravel().take(flat_indices(plane.shape, points, offsets))


def stamp(shape: tuple[int, ...], points: np.ndarray, radius: int) -> np.ndarray:
    """A mask of the discs around the points."""
    mask = np.zeros(shape, bool)
    mask.ravel()[flat_indices(shape, points, disc_offsets(radius))] = True
    return mask


def density_near(targets: np.ndarray, points: np.ndarray, amounts: np.ndarray, *, reach: int) -> np.ndarray:
    """The points' amounts per pixel around each target, under a Gaussian whose deviation is `reach`."""
    step = reach // 2
    points, targets = points // step, targets // step
    width, height = np.maximum(points.max(axis=0, initial=0), targets.max(axis=0, initial=0)) + 1
    sums = np.bincount(points @ [1, width], amounts, minlength=height * width).reshape(height, width)
    smoothed = cv2.GaussianBlur(sums.astype(np.float32), (11, 11), 2, borderType=cv2.BORDER_CONSTANT)
    return smoothed[targets[:, 1], targets[:, 0]] / step**2


def lattice(mask: np.ndarray, spacing: int) -> np.ndarray:
    """The points of a square lattice that lie in the mask."""
    start = spacing // 2
    return np.argwhere(mask[start::spacing, start::spacing])[:, ::-1] * spacing + start
