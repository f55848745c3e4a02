"""Simulated and drawn cores whose answers are known."""

from functools import cache

import cv2
import numpy as np

from imaging.simulation.cores import simulate_core
from imaging.simulation.slide import Slide
from imaging.tissue.analysis import analyze_core
from tests.support.image_files import pillow

PIXEL_SIZE = 0.8
SIZE = 512
GLASS = 243


@cache
def core(level=2.0, nuclear_share=0.0, condition="cancer"):
    rgb = simulate_core(condition=condition, level=level, nuclear_share=nuclear_share, seed=7, size=SIZE)
    rgb.setflags(write=False)
    return rgb


def analyzed(rgb, **options):
    return analyze_core(pillow(rgb, "TIFF"), **{"pixel_size": PIXEL_SIZE} | options)


def scored(rgb, **options):
    return analyzed(rgb, **options).score


def half_stained():
    """Strong on the right, negative on the left."""
    return np.hstack([core(0)[:, : SIZE // 2], core(3)[:, SIZE // 2 :]])


def scanned(haematoxylin, dab):
    planes = (cv2.GaussianBlur(plane.astype(np.float32), (0, 0), 0.6) for plane in (haematoxylin, dab))
    return cv2.convertScaleAbs(Slide().scan(*planes))


def cell_sheet(*, nucleus=0.0, membrane=0.0, counterstain=1.0, every=1):
    """A grid of 20 x 20 cells on glass, each 16 px wide. One in `every` takes the given DAB."""
    haematoxylin, dab = np.zeros((2, 400, 400), np.float32)
    haematoxylin[40:360, 40:360] = 0.1
    for number, (y, x) in enumerate((y, x) for y in range(48, 360, 16) for x in range(48, 360, 16)):
        cv2.circle(haematoxylin, (x, y), 4, 0.45, cv2.FILLED)
        if (number + number // 20) % every == 0:
            cv2.circle(dab, (x, y), 4, nucleus, cv2.FILLED)
            cv2.rectangle(dab, (x - 8, y - 8), (x + 8, y + 8), membrane, 2)
    return scanned(counterstain * haematoxylin, dab)
