"""Operations on masks and label images, and background subtraction. Lengths are in pixels."""

from typing import NamedTuple

import cv2
import numba
import numpy as np

from imaging.errors import ImageError
from imaging.planes import rescale, resize, resize_labels

_BACKGROUND_WINDOW = 16
_TREND_SIDE = 32
_TREND_ROUNDS = 5
_WEIGHT_ABOVE_TREND = 0.01

MAX_CELLS = 10_000

_LEVELS = 256


def disk(diameter: float) -> np.ndarray:
    side = 2 * max(1, round(diameter / 2)) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def square(side: float) -> np.ndarray:
    return np.ones_like(disk(side))


def fill_holes(mask: np.ndarray, max_area: float) -> np.ndarray:
    """The mask as booleans, with enclosed holes of up to `max_area` pixels filled."""
    filled = mask.astype(np.uint8)
    contours, hierarchy = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] >= 0 and cv2.contourArea(contour) <= max_area:
            cv2.fillPoly(filled, [contour], 1)
    return filled.view(bool)


def otsu_mask(signal: np.ndarray) -> np.ndarray:
    """The pixels above Otsu's threshold of the square root, which is robust to a few very bright objects."""
    root = cv2.normalize(np.sqrt(signal), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(root, 0, 1, cv2.THRESH_OTSU)[1].view(bool)


def subtract_background(smooth: np.ndarray, width: float) -> np.ndarray:
    """Subtracts whatever is wider than `width`: uneven illumination, haze and any remaining offset."""
    coarse = rescale(smooth, min(1, _BACKGROUND_WINDOW / width))
    # An opening underestimates a sloping or domed background, so the broad trend is removed first.
    trend = resize(_trend(resize(coarse, (_TREND_SIDE, _TREND_SIDE))), coarse.shape)
    window = square(min(_BACKGROUND_WINDOW, width))
    background = trend + cv2.blur(cv2.morphologyEx(coarse - trend, cv2.MORPH_OPEN, window), (9, 9))
    return np.maximum(smooth - cv2.resize(np.maximum(background, 0), smooth.shape[::-1]), 0)


def _trend(coarse: np.ndarray) -> np.ndarray:
    """The quadratic surface through the darker pixels."""
    y, x = np.mgrid[-1 : 1 : _TREND_SIDE * 1j, -1 : 1 : _TREND_SIDE * 1j].reshape(2, -1)
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    values, weights = coarse.ravel(), np.ones(coarse.size)
    for _ in range(_TREND_ROUNDS):
        weighted = terms.T * weights
        surface = terms @ np.linalg.solve(weighted @ terms, weighted @ values)
        weights = np.where(values <= surface, 1, _WEIGHT_ABOVE_TREND)
    return surface.reshape(coarse.shape).astype(np.float32)


class RegionProperties(NamedTuple):
    """Row i describes label i + 1, in pixels.

    `areas` is (n,). `centres` is (n, 2): x, y. `boxes` is (n, 4): top, left, and the exclusive bottom, right.
    """

    areas: np.ndarray
    centres: np.ndarray
    boxes: np.ndarray


def measure_regions(labels: np.ndarray) -> RegionProperties:
    """The area, centroid and bounding box of each label in a (height, width) image."""
    labels = np.ascontiguousarray(labels, np.uint16)
    count = int(labels.max()) + 1
    sums = np.zeros((count, 3))
    boxes = np.tile(np.array([*labels.shape, 0, 0]), (count, 1))
    _measure_runs(labels, sums, boxes)
    areas = sums[1:, 0]
    return RegionProperties(areas, sums[1:, 1:] / np.maximum(areas, 1)[:, None], boxes[1:])


@numba.njit(cache=True)
def _measure_runs(labels: np.ndarray, sums: np.ndarray, boxes: np.ndarray) -> None:
    height, width = labels.shape
    for row in range(height):
        start = 0
        while start < width:
            label = labels[row, start]
            end = start + 1
            while end < width and labels[row, end] == label:
                end += 1
            length = end - start
            sums[label, 0] += length
            sums[label, 1] += length * (start + end - 1) / 2
            sums[label, 2] += length * row
            boxes[label, 0] = min(boxes[label, 0], row)
            boxes[label, 1] = min(boxes[label, 1], start)
            boxes[label, 2] = row + 1
            boxes[label, 3] = max(boxes[label, 3], end)
            start = end


def touches_border(regions: RegionProperties, shape: tuple[int, ...]) -> np.ndarray:
    """Whether each region reaches the image's edge, or the margin of one pixel that some segmenters leave."""
    return ((regions.boxes[:, :2] <= 1) | (regions.boxes[:, 2:] >= np.array(shape) - 1)).any(axis=1)


def components(mask: np.ndarray) -> np.ndarray:
    """Labels the 4-connected components of a boolean mask."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]


def label_means(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the values that go with each of the labels 1..count. Both arrays are flat."""
    sizes = np.bincount(labels, minlength=count + 1)
    return (np.bincount(labels, values, count + 1) / np.maximum(sizes, 1))[1:]


def keep_labels(labels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The labels for which `keep`, indexed by label, is true, renumbered from 1."""
    keep = keep & (np.arange(keep.size) > 0)
    return (np.cumsum(keep) * keep).astype(np.int32)[labels]


def check_count(count: int) -> None:
    if count > MAX_CELLS:
        raise ImageError(f"the field has over {MAX_CELLS:,} objects, which is the limit; split it into tiles")


def enlarge_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The labels as uint16 on another grid, with smooth outlines in place of the small grid's steps."""
    if shape[0] <= labels.shape[0]:
        return resize_labels(labels.astype(np.uint16), shape)
    enlarged = np.zeros(shape, np.uint16)
    scale = np.tile(np.divide(shape, labels.shape), 2)
    boxes = np.clip(measure_regions(labels).boxes + np.array([-2, -2, 2, 2]), 0, labels.shape * 2)
    targets = np.rint(boxes * scale).astype(int)
    for label, ((top, left, bottom, right), target) in enumerate(zip(boxes, targets, strict=True), 1):
        if bottom <= top:
            continue
        share = cv2.GaussianBlur((labels[top:bottom, left:right] == label) * np.uint8(255), (3, 3), 0.6)
        window = enlarged[target[0] : target[2], target[1] : target[3]]
        np.copyto(window, label, where=cv2.resize(share, window.shape[::-1]) >= 120)
    return enlarged


def watershed(relief: np.ndarray, seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Floods a relief of 0 to 255 from the seed labels, lowest first, within the mask. All are of one shape.

    It takes linear time, because a relief of 256 levels needs no heap.
    """
    # The padding is never flooded, so the kernel needs no bounds checks.
    labels = np.pad(seeds.astype(np.int32), 1)
    is_open = np.pad((mask > 0) & (seeds == 0), 1)
    levels = np.pad(np.clip(relief, 0, 255).astype(np.uint8), 1)
    _flood(levels.ravel(), labels.ravel(), is_open.ravel(), np.flatnonzero(labels), labels.shape[1])
    return labels[1:-1, 1:-1]


@numba.njit(cache=True)
def _flood(
    relief: np.ndarray, labels: np.ndarray, is_open: np.ndarray, starts: np.ndarray, stride: int
) -> None:
    """Keeps a first-in, first-out queue per level, as lists linked through `after`."""
    first = np.full(_LEVELS, -1, np.int32)
    last = np.full(_LEVELS, -1, np.int32)
    after = np.full(labels.size, -1, np.int32)
    started, level = 0, 0
    while level < _LEVELS:
        if started < starts.size:
            pixel = starts[started]
            started += 1
        elif first[level] >= 0:
            pixel = first[level]
            first[level] = after[pixel]
        else:
            level += 1
            continue
        for neighbour in (pixel - stride, pixel - 1, pixel + 1, pixel + stride):
            if is_open[neighbour]:
                is_open[neighbour] = False
                labels[neighbour] = labels[pixel]
                due = max(level, int(relief[neighbour]))
                if first[due] < 0:
                    first[due] = neighbour
                else:
                    after[last[due]] = neighbour
                last[due] = neighbour
