"""Changes the DAB of a real core and keeps its counterstain, for tests whose truth is known."""

import cv2
import numpy as np

from imaging.errors import ImageError
from imaging.planes import Pyramid, blur
from imaging.simulation.slide import DAB, planted_dab, smooth_noise
from imaging.tissue.filters import ramp
from imaging.tissue.section import Section, UnusableError, survey_section
from imaging.tissue.stains import Stains, optical_density


def scale_dab(rgb: np.ndarray, gain: float) -> np.ndarray:
    """The same core (height x width x 3, uint8 RGB) with `gain` times its DAB's optical density."""
    if not gain >= 0:
        raise ValueError(f"gain must be 0 or more, not {gain}")
    section = _survey(rgb, None)
    stains, _ = section.stains_of(rgb)
    return _with_dab(rgb, section, stains, kept=gain, added=0.0)


def restain(
    rgb: np.ndarray, *, level: float, nuclear_share: float, seed: int = 0, pixel_size: float | None = None
) -> np.ndarray:
    """The same core with its DAB replaced: all its tissue stained to `level`, as in `simulate_core`."""
    in_nuclei, in_cytoplasm = planted_dab(level, nuclear_share)
    section = _survey(rgb, pixel_size)
    micron = 1 / section.scale.pixel_size
    stains, _ = section.stains_of(rgb)
    tissue = cv2.resize(section.tissue.astype(np.float32), rgb.shape[1::-1])
    counterstain = blur(stains.counterstain, max(0.8 * micron, 0.4))
    around = cv2.blur(counterstain, (round(24 * micron) | 1,) * 2)
    darkest = np.percentile(counterstain[tissue > 0.5], 97)
    nuclei = ramp((counterstain - around) / np.maximum(darkest - around, 0.3 * darkest), 0.25, 0.5)
    cytoplasm = ramp(stains.haematoxylin + stains.dab, 0.02, 0.09) * (1 - nuclei)
    rng = np.random.default_rng(seed)
    uneven = (
        1 + 0.1 * smooth_noise(rng, rgb.shape, 45 * micron) + 0.12 * smooth_noise(rng, rgb.shape, 2 * micron)
    )
    planted = (1.15 * in_nuclei * nuclei + in_cytoplasm * cytoplasm) * tissue * uneven
    return _with_dab(rgb, section, stains, kept=0, added=planted)


def _survey(rgb: np.ndarray, pixel_size: float | None) -> Section:
    try:
        return survey_section(Pyramid(rgb), pixel_size=pixel_size)
    except UnusableError as error:
        raise ImageError(f"cannot restain this image: {error}") from error


def _with_dab(
    rgb: np.ndarray, section: Section, stains: Stains, *, kept: float, added: np.ndarray | float
) -> np.ndarray:
    """The image with `kept` times its own DAB, plus the `added`."""
    # Where DAB is dark, its hue strays from the model's, so there it is taken in the pixel's own colour.
    darkness = ramp(stains.dab, 0.3, 0.9)
    dab_share = 1 - stains.counterstain / np.maximum(stains.haematoxylin + stains.dab, 1e-3)
    channels = []
    for density, absorption, white in zip(
        optical_density(rgb, section.white), DAB, section.white, strict=True
    ):
        own = (1 - darkness) * absorption * stains.dab + darkness * dab_share * density
        changed = np.maximum(density + (kept - 1) * own + absorption * added, np.minimum(density, 0))
        light = cv2.exp((changed * -np.log(10)).astype(np.float32))
        channels.append(cv2.convertScaleAbs(light, alpha=white))
    return cv2.merge(channels)
