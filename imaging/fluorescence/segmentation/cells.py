"""Grows each nucleus into its cell, through the cytoplasm that the reference stains show."""

import math

import cv2
import numpy as np

from imaging.fluorescence.contrast import quantile
from imaging.fluorescence.field_image import FieldImage, resize
from imaging.fluorescence.segmentation.flooding import nearest_seed, watershed
from imaging.fluorescence.segmentation.nuclei import Nuclei
from imaging.fluorescence.segmentation.regions import blur, disk, fill_holes

CYTOPLASM_STAINS = ("microtubules", "er")
C = dict(
    sigma=0.04, thr=0.08, grow=0.1, base=8, power=1.0, valley=100, wide=0.3, mode=0, hole=1.0, mt=1.0, dark=20
)


def find_cells(image: FieldImage, nuclei: Nuclei) -> np.ndarray:
    """Cell labels on the nuclei's grid. Each cell has its nucleus's label."""
    seeds, diameter = nuclei.labels, nuclei.diameter
    distance = cv2.distanceTransform((seeds == 0).view(np.uint8), cv2.DIST_L2, 3) / diameter
    stains = [role for role in CYTOPLASM_STAINS if role in image.planes]
    if not stains:
        return nearest_seed(np.full(seeds.shape, 8, np.uint8), seeds, distance < 0.7)
    ring = (distance > 0) & (distance < 0.4)
    body = 0
    for role in stains:
        p = blur(resize(image.planes[role], seeds.shape), C["sigma"] * diameter)
        body = body + p / max(1, quantile(p[ring], 0.6) if ring.any() else 1) * (
            C["mt"] if role == "microtubules" else 1
        )
    body = body / (len(stains) - 1 + C["mt"])
    mask = fill_holes((body > C["thr"]) | (distance < 0.1), C["hole"] * math.pi / 4 * diameter**2)
    mask = cv2.dilate(mask.view(np.uint8), disk(C["grow"] * diameter))
    body = np.where(seeds > 0, np.maximum(body, 1), body)
    if C["mode"]:
        return watershed((255 - np.clip(np.sqrt(body) * 160, 0, 255)).astype(np.uint8), seeds, mask)
    valley = np.clip(1 - body / (blur(body, C["wide"] * diameter) + 0.02), 0, 1)
    cost = C["base"] + C["valley"] * valley ** C["power"] + C["dark"] * 0.3 / (body + 0.1)
    return nearest_seed(np.clip(cost, 1, 255).astype(np.uint8), seeds, mask)
