"""Finds microtubule and ER channels that would mislead: blank ones, and ones that show something else."""

from collections.abc import Mapping

import cv2
import numpy as np

from imaging.fluorescence.field_image import CYTOPLASM_STAINS
from imaging.fluorescence.noise import NOISE_STRUCTURE, structure_to_noise
from imaging.fluorescence.segmentation.nuclei import Nuclei
from imaging.planes import blur, resize
from imaging.statistics import quantile

_COARSE_SHAPE = (64, 64)
# Both stains fill the cytoplasm, so they agree: at 0.7 or more in most fields, and under 0.2 across fields.
_LEAST_CORRELATION = 0.3
_RING = (0.1, 0.4)  # Outside the nuclei, in their diameters.


def misleading_references(planes: Mapping[str, np.ndarray], nuclei: Nuclei | None) -> tuple[str, ...]:
    """Of two stains that disagree on where the cells are, the one that fits the nuclei worse is wrong."""
    stains = {role: planes[role] for role in CYTOPLASM_STAINS if role in planes}
    blank = tuple(role for role, plane in stains.items() if structure_to_noise(plane) <= NOISE_STRUCTURE)
    if blank or len(stains) < 2 or nuclei is None or not nuclei.count:
        return blank
    first, second = (np.sqrt(resize(plane, _COARSE_SHAPE), dtype=np.float32) for plane in stains.values())
    if cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item() >= _LEAST_CORRELATION:
        return ()
    distance = nuclei.distances()
    ring = (distance > _RING[0]) & (distance < _RING[1])
    if not ring.any():
        return ()
    return (min(stains, key=lambda role: _cover(stains[role], ring, nuclei.diameter)),)


def _cover(stain: np.ndarray, ring: np.ndarray, diameter: float) -> float:
    """How bright the dimmer part of the ring is, as a share of the stain's bright parts."""
    smooth = blur(resize(stain, ring.shape), 0.1 * diameter)
    return quantile(smooth[ring], 0.25) / max(1, quantile(smooth, 0.99))
