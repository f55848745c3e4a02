"""How stains on a slide become a scanner's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

HAEMATOXYLIN = np.array([0.64, 0.65, 0.41], np.float32)
DAB = np.array([0.37, 0.57, 0.73], np.float32)
"""Optical density of red, green and blue per unit of stain, close to what scanners record."""

_LEVELS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
_DAB_BY_LEVEL = (0.0, 0.13, 0.2, 0.29, 0.39, 0.53, 0.95)


@dataclass(frozen=True)
class Slide:
    """What all the cores of one slide share: the colour of its glass and the strength of its stains."""

    white: tuple[float, float, float] = (243.0, 243.0, 243.0)
    haematoxylin: float = 1.0
    dab: float = 1.0

    @classmethod
    def random(cls, seed: int) -> Slide:
        rng = np.random.default_rng(seed)
        red, green, blue = (rng.uniform(234, 245) + rng.uniform(-2.5, 2.5, 3)).tolist()
        return cls((red, green, blue), float(rng.lognormal(0, 0.12)), float(rng.lognormal(0, 0.08)))

    def scan(self, haematoxylin: np.ndarray, dab: np.ndarray) -> np.ndarray:
        """Float RGB by the law of Beer and Lambert, from float32 planes of stain amount."""
        absorption = np.column_stack([HAEMATOXYLIN * self.haematoxylin, DAB * self.dab]) * -np.log(10)
        amounts = cv2.merge([haematoxylin, dab])
        return cv2.exp(cv2.transform(amounts, np.column_stack([absorption, np.log(self.white)])))


def planted_dab(level: float, nuclear_share: float) -> tuple[float, float]:
    """DAB in (nuclei, cytoplasm). The compartment with the greater share carries the level's full amount."""
    if not 0 <= level <= 3 or not 0 <= nuclear_share <= 1:
        raise ValueError(
            f"level runs from 0 to 3 and nuclear_share from 0 to 1, not {level} and {nuclear_share}"
        )
    amount = float(np.interp(level, _LEVELS, _DAB_BY_LEVEL)) / max(nuclear_share, 1 - nuclear_share)
    return amount * nuclear_share, amount * (1 - nuclear_share)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """A float32 plane with a standard deviation near 1, which varies over about `grain` pixels."""
    coarse = rng.standard_normal([round(side / max(grain, 1)) + 2 for side in shape[:2]], dtype=np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)
