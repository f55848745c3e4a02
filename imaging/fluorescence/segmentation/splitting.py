"""Splits touching nuclei along short, dark lines that start at concave points (notches) of their outline."""

import math
from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from imaging.fluorescence.segmentation.regions import check_count

# Lengths are in typical nuclear diameters, and areas in typical nuclear areas.
_NOTCH_REACH = 0.2
_MIN_NOTCH_ANGLE = 0.25
_MIN_PART_AREA = 0.25
_MIN_BORDER_PART_AREA = 0.08
_MAX_CUT_LENGTH = 1.4
_FLANK = 0.16
_MAX_NOTCHES = 16
_MIN_ROSETTE_ANGLE = 0.7
_ROSETTE_SIDES = (0.5, 1.4)
_MIN_SECTOR_AREA = 0.55
_ALONG_CUT = np.linspace(0.15, 0.85, 7)[:, None, None]
# A cut's score is a sum with these weights, and the cut is made if it exceeds _MIN_CUT_SCORE.
_PER_RADIAN_OF_MEAN_NOTCH = 1.0
_PER_RADIAN_OF_WEAKER_NOTCH = 1.2
_PER_DARKNESS = 5.0
_PER_LOG_SIZE = 1.5
_PER_NARROWNESS = 1.5
_MIN_CUT_SCORE = 1.3


def split_clumps(mask: np.ndarray, brightness: np.ndarray, diameter: float) -> np.ndarray:
    """Int32 labels of the nuclei in a boolean mask, where a typical one is `diameter` pixels across.

    `brightness` is the DNA stain as float32, of the mask's shape.
    """
    labels = np.zeros(mask.shape, np.int32)
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    pending = [contour[:, 0] for contour in contours if len(contour) > 4]
    count = 0
    while pending:
        check_count(count + len(pending))
        outline = pending.pop()
        parts = _divide(outline, brightness, diameter)
        pending += parts
        if not parts:
            count += 1
            cv2.fillPoly(labels, [outline], count)
    return labels * mask


def _divide(outline: np.ndarray, brightness: np.ndarray, diameter: float) -> list[np.ndarray]:
    """The outlines of the parts, or none if this is one nucleus."""
    reach = max(2, round(_NOTCH_REACH * diameter))
    if len(outline) < 6 * reach:
        return []
    concavity = _concavity(outline, reach)
    notches = _peaks(concavity, reach)
    if not notches.size:
        return []
    if sectors := _rosette(outline, notches[concavity[notches] >= _MIN_ROSETTE_ANGLE], diameter):
        return sectors
    cut = _best_cut(outline, concavity, notches, brightness, diameter)
    return [np.vstack([arc, _line(arc[-1], arc[0])[:-1]]) for arc in _arcs(outline, cut)] if cut else []


def _rosette(outline: np.ndarray, notches: np.ndarray, diameter: float) -> list[np.ndarray]:
    """Three or four nuclei that meet in one point, where no straight cut can separate them."""
    if len(notches) not in (3, 4):
        return []
    corners = outline[np.sort(notches)]
    centre = corners.mean(axis=0)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1) / diameter
    if sides.min() < _ROSETTE_SIDES[0] or sides.max() > _ROSETTE_SIDES[1]:
        return []
    sectors = [
        np.vstack([arc, _line(arc[-1], centre), _line(centre, arc[0])[:-1]])
        for arc in _arcs(outline, notches)
    ]
    smallest = -max(cv2.contourArea(sector, oriented=True) for sector in sectors)
    return sectors if smallest >= _MIN_SECTOR_AREA * math.pi / 4 * diameter**2 else []


def _arcs(outline: np.ndarray, ends: Iterable[int]) -> list[np.ndarray]:
    stops = sorted(ends)
    ring = np.vstack([outline, outline])
    return [ring[start : end + 1] for start, end in pairwise([*stops, stops[0] + len(outline)])]


def _line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The pixels after `start`, up to `end`."""
    return np.rint(np.linspace(start, end, math.ceil(np.abs(end - start).max()) + 1)[1:]).astype(np.int32)


def _best_cut(
    outline: np.ndarray, concavity: np.ndarray, notches: np.ndarray, brightness: np.ndarray, diameter: float
) -> tuple[int, int] | None:
    """The ends, as indices into the outline, of the cut with the best score, if that is high enough."""
    points = outline.astype(float)
    distances = np.linalg.norm(points[notches, None] - points, axis=2) / diameter
    rows, ends = np.nonzero(distances <= _MAX_CUT_LENGTH)
    starts, lengths = notches[rows], distances[rows, ends]
    on_border = ((outline == 0) | (outline == np.array(brightness.shape[::-1]) - 1)).any(axis=1)
    areas, cropped = _parts(points, on_border, np.minimum(starts, ends), np.maximum(starts, ends))
    areas /= math.pi / 4 * diameter**2
    large_enough = areas >= np.where(cropped, _MIN_BORDER_PART_AREA, _MIN_PART_AREA)
    possible = np.flatnonzero(large_enough.all(axis=0))
    if not possible.size:
        return None
    starts, ends, lengths = starts[possible], ends[possible], lengths[possible]
    # A nucleus that the image's edge crops is larger than it looks.
    smaller = np.where(cropped, 1.3 * areas, areas)[:, possible].min(axis=0)
    far_notch = np.where(on_border[ends], 0, concavity[ends])
    score = (
        _PER_RADIAN_OF_MEAN_NOTCH * (concavity[starts] + far_notch) / 2
        + _PER_RADIAN_OF_WEAKER_NOTCH * np.minimum(concavity[starts], far_notch)
        + _PER_DARKNESS * _darkness(points[starts], points[ends], brightness, diameter)
        + _PER_LOG_SIZE * np.log(np.minimum(smaller, 1))
        + _PER_NARROWNESS * (1 - np.clip(lengths / np.sqrt(smaller), 0.4, 1.5))
    )
    best = int(np.argmax(score))
    return (int(starts[best]), int(ends[best])) if score[best] > _MIN_CUT_SCORE else None


def _concavity(points: np.ndarray, reach: int) -> np.ndarray:
    """The angle in radians by which the outline turns at each point: positive in a notch."""
    path = points[:, 0] + 1j * points[:, 1]
    ring = np.concatenate([path[-reach:], path, path[:reach]])
    return np.angle((ring[2 * reach :] - path) * np.conj(path - ring[: -2 * reach]))


def _peaks(concavity: np.ndarray, reach: int) -> np.ndarray:
    candidates = np.flatnonzero(concavity > _MIN_NOTCH_ANGLE)
    around = concavity[(candidates[:, None] + np.arange(-reach, reach + 1)) % concavity.size]
    peaks = candidates[around.argmax(axis=1) == reach]
    return peaks[np.argsort(-concavity[peaks])[:_MAX_NOTCHES]]


def _parts(
    points: np.ndarray, on_border: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two areas that each cut leaves, by the shoelace formula, and whether each touches the border."""
    x, y = points.T
    swept = np.cumsum(np.roll(y, 1) * x - np.roll(x, 1) * y) / 2
    inner = swept[last] - swept[first] + (y[last] * x[first] - x[last] * y[first]) / 2
    border = np.cumsum(on_border)
    inner_border = border[last] - border[first]
    return np.array([inner, swept[-1] - inner]), np.array([inner_border, border[-1] - inner_border]) > 2


def _darkness(starts: np.ndarray, ends: np.ndarray, brightness: np.ndarray, diameter: float) -> np.ndarray:
    """How much darker each cut is than the dimmer of its flanks, as a share of that flank."""
    direction = ends - starts
    across = direction[:, ::-1] * [1, -1] / np.maximum(np.hypot(*direction.T), 1)[:, None] * _FLANK * diameter
    line = starts + _ALONG_CUT * direction
    where = np.array([line, line + across, line - across], np.float32).reshape(-1, len(starts), 2)
    samples = cv2.remap(brightness, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cut, *flanks = samples.reshape(3, -1, len(starts))
    darkness = np.sort(1 - cut / np.maximum(np.minimum(*flanks), 1e-3), axis=0)
    # A nucleolus darkens part of a line; the gap between two nuclei darkens nearly all of it.
    return np.clip(darkness[1:4].mean(axis=0), -0.05, 0.4)
