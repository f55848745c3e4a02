"""Exact outlines of labelled objects."""

import cv2
import numpy as np
from scipy import ndimage

type Ring = list[list[int]]


def label_polygons(labels: np.ndarray) -> dict[int, list[list[Ring]]]:
    """Each label's polygons. A polygon is its outer ring and then its holes, closed, as [x, y] points.

    Rings follow the edges of pixels, so they enclose the label's area exactly. Pixels that touch only at a
    corner are separate polygons, because a ring that touches itself is not valid geometry.
    """
    polygons = {}
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            parts, _ = ndimage.label(labels[box] == label)
            polygons[label] = [
                _rings(parts[inner] == part, (box[1].start + inner[1].start, box[0].start + inner[0].start))
                for part, inner in enumerate(ndimage.find_objects(parts), start=1)
            ]
    return polygons


def _rings(mask: np.ndarray, origin: tuple[int, int]) -> list[Ring]:
    # OpenCV traces the centres of pixels. At twice the size, each centre is nearest to one corner.
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = []
    for place in np.argsort(hierarchy[0, :, 3]):
        corners = (contours[place][::-1, 0] + 1) // 2 + origin
        corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)].tolist()
        rings.append([*corners, corners[0]])
    return rings
