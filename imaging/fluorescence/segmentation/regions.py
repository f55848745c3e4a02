"""Operations on label images."""

from typing import NamedTuple

import cv2
import numba
import numpy as np

from imaging.errors import ImageError
from imaging.planes import resize_labels

MAX_CELLS = 10_000


class Regions(NamedTuple):
    """Row i describes label i + 1. `boxes` is top, left, bottom, right (exclusive); `centres` is x, y."""

    areas: np.ndarray
    centres: np.ndarray
    boxes: np.ndarray


def components(mask: np.ndarray) -> np.ndarray:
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


def measure_regions(labels: np.ndarray) -> Regions:
    labels = np.ascontiguousarray(labels, np.uint16)
    count = int(labels.max()) + 1
    sums = np.zeros((count, 3))
    boxes = np.tile(np.array([*labels.shape, 0, 0]), (count, 1))
    _measure_runs(labels, sums, boxes)
    areas = sums[1:, 0]
    return Regions(areas, sums[1:, 1:] / np.maximum(areas, 1)[:, None], boxes[1:])


def touches_border(regions: Regions, shape: tuple[int, ...]) -> np.ndarray:
    """Allows a margin of one pixel, which some segmenters leave empty."""
    return ((regions.boxes[:, :2] <= 1) | (regions.boxes[:, 2:] >= np.array(shape) - 1)).any(axis=1)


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
