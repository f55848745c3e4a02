"""Cell outlines as polygons."""

import cv2
import numpy as np
from scipy import ndimage

TOLERANCE = 0.8


def trace_outlines(labels: np.ndarray) -> dict[int, list[list[list[int]]]]:
    """By label: a ring of (x, y) pixels around each of its pieces."""
    outlines = {}
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            inside = (labels[box] == label).astype(np.uint8)
            corner = (box[1].start, box[0].start)
            rings, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
            outlines[label] = [
                cv2.approxPolyDP(ring, TOLERANCE, closed=True)[:, 0].tolist() for ring in rings
            ]
    return outlines
