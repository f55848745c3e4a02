"""Separates DAB from haematoxylin in optical density (log10 of white over transmitted light).

Two numbers describe a pixel: its `density`, the mean over red, green and blue, and its `warmth`, blue's
density less red's. Brown is warm and blue is cold. Textbook stain vectors are purer than scanned
stains, and read every grey or very dense pixel as part DAB. Here the counterstain's blueness is
measured on the slide, and stops growing where the stain turns opaque.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

DAB_WARMTH = 0.65
"""Warmth of scanned DAB, per unit of density."""
UNIT_VECTOR = 1.8
"""From density to length along a stain's unit vector: the unit of QuPath, and of every reported amount."""
OPAQUE_HAEMATOXYLIN = 0.35
"""The density past which haematoxylin gets darker but no bluer."""
BLUENESS_LIMITS = (0.2, 0.6)
BLUENESS_FACTOR = 0.9
"""Blueness is measured on the bluest tissue; the rest of the counterstain is greyer."""
DAB_LEAK = 0.25
MIN_VALUE = 3
"""Below this 8-bit value a scanner records flare and noise."""


@dataclass(frozen=True)
class Absorbance:
    density: np.ndarray
    warmth: np.ndarray


@dataclass(frozen=True)
class Stains:
    """Planes of stain amount, in optical density along each stain's unit vector."""

    haematoxylin: np.ndarray
    dab: np.ndarray

    @cached_property
    def counterstain(self) -> np.ndarray:
        """Haematoxylin, less what leaks into it from DAB, which loses its colour as it darkens."""
        return cv2.max(cv2.scaleAdd(self.dab, -DAB_LEAK, self.haematoxylin), 0)


def optical_density(rgb: np.ndarray, white: np.ndarray) -> list[np.ndarray]:
    """Float32 planes for red, green and blue, from (height, width, 3) uint8 pixels and the glass's colour."""
    values = np.maximum(np.arange(256), MIN_VALUE)
    return [
        cv2.LUT(plane, np.log10(level / values).astype(np.float32))
        for plane, level in zip(cv2.split(rgb), white, strict=True)
    ]


def absorbance(rgb: np.ndarray, white: np.ndarray) -> Absorbance:
    """The density and warmth, as float32 planes, of (height, width, 3) uint8 pixels."""
    red, green, blue = optical_density(rgb, white)
    green += red
    green += blue
    green *= 1 / 3
    blue -= red
    return Absorbance(density=green, warmth=blue)


def counterstain_blueness(light: Absorbance, tissue: np.ndarray) -> float:
    """The negative warmth of this slide's haematoxylin per unit of density, from a low-power view."""
    density, warmth = light.density[tissue], light.warmth[tissue]
    weights = np.minimum(warmth, 0) ** 2
    # The constant pulls the estimate towards its lower limit where hardly anything is blue.
    blueness = -(weights * warmth).sum() / ((weights * density).sum() + 1e-7 * tissue.sum() + 1e-12)
    return float(np.clip(BLUENESS_FACTOR * blueness, *BLUENESS_LIMITS))


def unmix(light: Absorbance, blueness: float) -> Stains:
    """Solves density = h + d and warmth = DAB_WARMTH d - blueness min(h, OPAQUE_HAEMATOXYLIN)."""
    scale = UNIT_VECTOR / (DAB_WARMTH + blueness)
    dab = cv2.addWeighted(light.warmth, scale, light.density, blueness * scale, 0)
    under_opaque = light.warmth + blueness * OPAQUE_HAEMATOXYLIN
    under_opaque *= UNIT_VECTOR / DAB_WARMTH
    total = light.density * UNIT_VECTOR
    np.minimum(dab, under_opaque, out=dab)
    np.minimum(dab, total, out=dab)
    dab = cv2.threshold(dab, 0, 0, cv2.THRESH_TOZERO, dst=dab)[1]
    total -= dab
    return Stains(haematoxylin=total, dab=dab)
