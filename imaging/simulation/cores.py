"""Simulated tissue cores with a known expression level and location."""

import cv2
import numpy as np

from imaging.simulation.colon import draw_colon
from imaging.simulation.slide import Slide, planted_dab, smooth_noise

OPTICAL_BLUR = 0.55
"""Microns."""


def simulate_core(
    *,
    condition: str,
    level: float,
    nuclear_share: float,
    seed: int,
    size: int = 768,
    pixel_size: float = 0.8,
    slide: Slide | None = None,
) -> np.ndarray:
    """A round core of colon mucosa ("normal") or adenocarcinoma ("cancer") on glass, as RGB uint8.

    The epithelium is stained to `level` (0 to 3), from wholly cytoplasmic (`nuclear_share` 0) through
    even (0.5) to wholly nuclear (1). The anatomy depends on the seed and the condition alone.
    """
    if condition not in ("normal", "cancer"):
        raise ValueError(f"condition is 'normal' or 'cancer', not {condition!r}")
    in_nuclei, in_cytoplasm = planted_dab(level, nuclear_share)
    rng = np.random.default_rng(seed)
    anatomy = draw_colon(cancer=condition == "cancer", size=size, pixel_size=pixel_size, rng=rng)
    shape = (size, size)
    chromatin = 1 + 0.2 * smooth_noise(rng, shape, 1.6 / pixel_size)
    granules = 1 + 0.22 * smooth_noise(rng, shape, 2.2 / pixel_size)
    patchiness = 1 + 0.1 * smooth_noise(rng, shape, 45 / pixel_size)

    haematoxylin = 0.5 * anatomy.epithelial_nuclei + 0.62 * anatomy.stromal_nuclei
    haematoxylin += 0.14 * anatomy.cytoplasm + 0.1 * anatomy.stroma
    haematoxylin *= chromatin
    dab = 1.35 * in_nuclei * anatomy.epithelial_nuclei + 1.1 * in_cytoplasm * anatomy.cytoplasm * granules
    # DAB is a precipitate: it keeps part of the counterstain out of the nuclei that it fills.
    haematoxylin *= 1 - min(0.5, 2.5 * in_nuclei) * anatomy.epithelial_nuclei
    dab = dab * patchiness + 0.012 * anatomy.stroma

    section = _punch(size, pixel_size, rng)
    sigma = max(OPTICAL_BLUR / pixel_size, 0.4)
    planes = (
        cv2.GaussianBlur(np.maximum(plane, 0) * section, (0, 0), sigma) for plane in (haematoxylin, dab)
    )
    light = (slide or Slide()).scan(*planes)
    noise = 1.2 * rng.standard_normal(shape, dtype=np.float32)
    return cv2.convertScaleAbs(cv2.max(light + cv2.merge([noise] * 3), 0))


def _punch(size: int, pixel_size: float, rng: np.random.Generator) -> np.ndarray:
    """The mask of a roughly round section with a frayed edge."""
    axis = np.linspace(-1, 1, size, dtype=np.float32)
    radius = np.sqrt((axis[:, None] * rng.uniform(1, 1.05)) ** 2 + (axis * rng.uniform(1, 1.05)) ** 2)
    radius += 0.012 * smooth_noise(rng, radius.shape, size / 7)
    radius += 5 / pixel_size / size * smooth_noise(rng, radius.shape, 12 / pixel_size)
    return radius < 0.92
