"""Turns a tile of any stain into a DAB image that a scanner might have made, at random.

The public masks are of H&E and fluorescence images. Each tile is reduced to a counterstain, painted with DAB
in nuclei, cytoplasm, membranes or stroma, and drawn with other stain colours, blur and noise. DAB falls on
every kind of tissue, so that no model learns that brown means epithelium.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np

from imaging.tissue.stains import absorbance, optical_density, unmix

Random = np.random.Generator


@dataclass(frozen=True)
class Staining:
    """How a source image was stained. `darkest` is the optical density of its nuclei in red light."""

    kind: Literal["eosin", "dab", "grey"]
    white: np.ndarray
    darkest: float
    blueness: float = 0.3


def restain(
    rgb: np.ndarray,
    staining: Staining,
    nuclei: np.ndarray,
    region: np.ndarray,
    random: Random,
    *,
    painted_share: float = 0.85,
) -> np.ndarray:
    """An RGB uint8 tile on white glass. `nuclei` are labels, and DAB is painted in `region` (0 to 1)."""
    density: np.ndarray = cv2.max(cv2.merge(optical_density(rgb, staining.white)), (0, 0, 0, 0))
    if staining.kind == "dab" and random.random() < 0.4:
        mixing = np.diag(random.uniform(0.8, 1.25, 3)) + random.normal(0, 0.06, (3, 3))
        return _scan(cv2.transform(density, mixing * _between(random, 0.7, 1.6)), random)

    strength = _between(random, 0.15, 0.8)
    if staining.kind == "dab":
        stains = unmix(absorbance(rgb, staining.white), staining.blueness)
        counterstain: np.ndarray = np.maximum(stains.haematoxylin, 0) / (1.8 * staining.darkest)
        # Without its DAB, the tissue under it would still take some counterstain.
        counterstain += random.uniform(0.05, 0.35) * np.tanh(2 * stains.dab)
        dab = stains.dab * np.float32(_between(random, 0.15, 1) * (random.random() < 0.4))
    else:
        # Eosin absorbs green and hardly any red, so red shows the nuclei and green the rest.
        in_red, in_green = density[..., 0], density[..., 1]
        counterstain = cv2.pow(in_red / staining.darkest, random.uniform(0.7, 1.5))
        counterstain += np.tanh(1.5 * in_green) * random.uniform(0, 0.9) ** 2 * (staining.kind == "eosin")
        counterstain /= max(1, float(counterstain[::4, ::4].max()) / 1.3)
        dab = np.zeros_like(counterstain)
    if random.random() < 0.3:  # Counterstains differ in how strongly they take to each tissue.
        counterstain *= 1 + random.uniform(-0.4, 0.5) * region * (nuclei == 0)
    if random.random() < painted_share * (0.6 if staining.kind == "dab" else 1):
        solid = np.tanh(density[..., 1] * (6 / staining.darkest))
        painted, displaced = _paint_dab(counterstain, solid, nuclei, region, random)
        counterstain, dab = counterstain * (1 - displaced), dab + painted

    red, blue, brown = random.uniform(1.0, 1.7), random.uniform(0.35, 0.85), random.uniform(0.12, 0.5)
    haematoxylin = strength * np.array([red, np.clip(3 - red - blue, max(0.95, blue + 0.35), 1.35), blue])
    colours = np.stack([haematoxylin, [1 - brown, random.uniform(0.92, 1.1), 1 + brown]], axis=1)
    return _scan(
        cv2.transform(cv2.merge([counterstain.astype(np.float32), dab.astype(np.float32)]), colours), random
    )


def _paint_dab(
    counterstain: np.ndarray, solid: np.ndarray, nuclei: np.ndarray, region: np.ndarray, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """The DAB's optical density, and the share of the counterstain that it displaces."""
    shape, inside = nuclei.shape, nuclei > 0
    distance, nearest = cv2.distanceTransformWithLabels(
        (~inside).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    owner = np.append(0, nuclei[inside])[nearest.astype(int)] % 1024 if inside.any() else np.zeros(shape, int)
    soft = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), random.uniform(0.4, 0.8))

    def per_cell(share: float, spread: float) -> np.ndarray:
        amounts = random.lognormal(0, spread, 1024) * (random.random(1024) < share)
        return amounts.astype(np.float32)[owner] * region

    def grain(most: float) -> np.ndarray:
        return np.exp(random.uniform(0.1, most) * noise(shape, float(random.choice([0.6, 0.9, 1.4])), random))

    dab, displaced = np.zeros((2, *shape), np.float32)
    patterns = random.choice(4, 1 + (random.random() < 0.3), replace=False, p=[0.42, 0.25, 0.18, 0.15])
    if 0 in patterns:
        chromatin = cv2.pow(np.maximum(counterstain, 0.05), random.uniform(0, 0.9)) * grain(0.35)
        amount = (
            per_cell(random.uniform(0.05, 1.1), random.uniform(0.2, 0.8)) * _between(random, 0.2, 1.5) * soft
        )
        dab += amount * chromatin
        displaced = random.uniform(0.3, 1) * np.tanh(4 * amount)
    if 1 in patterns:
        near = np.clip(random.uniform(3, 14) - distance, 0, 1) * (1 - random.uniform(0.6, 1) * soft)
        amount = cv2.GaussianBlur(
            per_cell(random.uniform(0.3, 2), random.uniform(0.05, 0.5)) * near, (0, 0), 0.7
        )
        dab += amount * solid * grain(0.6) * _between(random, 0.08, 1)
    if 2 in patterns:
        borders = cv2.morphologyEx(owner.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
        reach = random.uniform(4, 9)
        lines = ((borders & (distance < reach)) | (np.abs(distance - reach) < 0.6)) * (1 - 0.7 * soft)
        amount = cv2.GaussianBlur(
            lines * per_cell(random.uniform(0.5, 2), 0.3), (0, 0), random.uniform(0.4, 1)
        )
        dab += (
            (amount + random.uniform(0, 0.2) * region * (1 - soft))
            * solid
            * grain(0.6)
            * _between(random, 0.15, 1.8)
        )
    if 3 in patterns:
        patches = np.clip(random.uniform(0, 1) + 0.6 * noise(shape, 12, random), 0, 1.5)
        dab += (
            patches
            * solid
            * (1 - 0.8 * soft)
            * (0.4 + counterstain)
            * grain(0.3)
            * _between(random, 0.05, 0.8)
        )
    return dab, displaced


def _scan(density: np.ndarray, random: Random) -> np.ndarray:
    """Adds what a scanner does, and an error in the white point."""
    flare = random.uniform(0, 0.08)
    light = cv2.exp(density * np.float32(-np.log(10))) * np.float32(1 - flare) + np.float32(flare)
    light = cv2.transform(light, np.diag(255 * random.normal(1, 0.012, 3) * random.uniform(0.96, 1.06)))
    sigma = random.uniform(0.3, 0.9)
    blurred = cv2.GaussianBlur(light, (0, 0), sigma)
    light = cv2.addWeighted(light, (kept := random.uniform(0, 1.4)), blurred, 1 - kept, 0)
    light += (random.uniform(0, 3) * noise(light.shape[:2], 0.6, random))[..., None]
    rgb: Any = cv2.convertScaleAbs(cv2.max(light, (0, 0, 0, 0)))
    if random.random() < 0.15:
        rgb = cv2.imdecode(
            cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 95))])[1], 1
        )
    return rgb


def coarsen(rgb: np.ndarray, times: float) -> np.ndarray:
    """As if scanned with pixels so many times as large, and enlarged again."""
    small = cv2.resize(rgb, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def noise(shape: tuple[int, ...], sigma: float, random: Random) -> np.ndarray:
    """Smooth noise of unit variance."""
    field = _noise_field(float(sigma))
    top, left = (random.integers(len(field) - side) for side in shape)
    return field[top : top + shape[0], left : left + shape[1]]


@cache
def _noise_field(sigma: float) -> np.ndarray:
    field = cv2.GaussianBlur(
        np.random.default_rng(0).standard_normal((1024, 1024), np.float32), (0, 0), sigma
    )
    return field / field.std()


def _between(random: Random, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
