"""Joins the halves of a cell that has two nuclei, or one nucleus in two lobes."""

import math

import cv2
import numpy as np

from imaging.fluorescence.segmentation.regions import keep_labels, measure_regions

# Lengths are in typical nuclear diameters, and areas in typical nuclear areas.
_SHORTEST_CONTACT = 0.6
# Two nuclei of full size stay two cells: nothing tells them for sure from neighbours that touch.
_LARGEST_JOINED_NUCLEUS = 1.75
_LEAST_SOLIDITY = 0.95
# Cells with this much room, as a multiple of their nuclei's area, would not press two nuclei together.
_ROOMY = 3.5


def join_binucleate(cells: np.ndarray, nuclei: np.ndarray, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """Cell and nucleus labels, in which nuclei pressed together in one convex or roomy body share one."""
    labels = nuclei.astype(np.uint16)
    neighbour = cv2.dilate(labels, np.ones((3, 3), np.uint8))
    touching = (labels > 0) & (neighbour != labels)
    pairs, contacts = np.unique(np.array([labels[touching], neighbour[touching]]), axis=1, return_counts=True)
    areas = np.bincount(nuclei.ravel())
    boxes = measure_regions(cells).boxes
    joined = np.arange(areas.size)
    for pair in pairs.T[contacts >= _SHORTEST_CONTACT * diameter]:
        (top, left), (bottom, right) = boxes[pair - 1, :2].min(axis=0), boxes[pair - 1, 2:].max(axis=0)
        both = np.isin(cells[top:bottom, left:right], pair)
        area = areas[pair].sum()
        is_one_body = both.sum() >= _ROOMY * area or _solidity(both) >= _LEAST_SOLIDITY
        if is_one_body and area <= _LARGEST_JOINED_NUCLEUS * math.pi / 4 * diameter**2:
            joined[joined == joined[pair[1]]] = joined[pair[0]]
    renumbered = keep_labels(joined, joined == np.arange(areas.size))
    return renumbered[cells], renumbered[nuclei]


def _solidity(mask: np.ndarray) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sum(map(cv2.contourArea, contours)) / max(cv2.contourArea(cv2.convexHull(np.vstack(contours))), 1)
