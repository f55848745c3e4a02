"""A field's channels on one 8-bit scale, whatever their bit depth, gain and camera offset."""

from dataclasses import dataclass

import cv2
import numpy as np

from imaging.planes import rescale
from imaging.statistics import quantile

REFERENCES = ("nucleus", "microtubules", "er")
CYTOPLASM_STAINS = ("microtubules", "er")
ROLES = ("protein", *REFERENCES)

_BACKGROUND_BLOCK = 4
_BACKGROUND_SHARE = 0.02
# Few enough to keep centrosomes unclipped, and enough to ignore hot pixels.
_CLIPPED_SHARE = 1e-4
_HOT_PIXEL_FACTOR = 8  # A hot pixel is this many times as bright as any larger structure.
_MIN_RANGE = 4

# Limits on `signal_to_noise`: for no stain at all, and for a weak one.
NOISE_SNR = 3.0
WEAK_SNR = 7.0
_MIN_SIDE = 8
_SNR_SIDES = (256, 1024)
_BACKGROUND_WINDOW = 41
_SIGNAL_QUANTILE = 1 - 1e-4


@dataclass(frozen=True)
class FieldImage:
    """A field's channels on one grid.

    `planes` maps a role to a uint8 plane with the camera offset removed and the contrast
    stretched, so that bit depth and gain do not show. Any role may be absent, but a field
    without the protein can only be segmented. `pixel_size` is in microns.
    """

    planes: dict[str, np.ndarray]
    pixel_size: float

    @property
    def shape(self) -> tuple[int, int]:
        height, width = next(iter(self.planes.values())).shape
        return height, width

    def resampled(self, pixel_size: float) -> FieldImage:
        """The same field on a grid of `pixel_size` microns."""
        scale = self.pixel_size / pixel_size
        return FieldImage({role: rescale(plane, scale) for role, plane in self.planes.items()}, pixel_size)


def subsample(pixels: np.ndarray, side: int = 512) -> np.ndarray:
    """An even sample of an image's pixels, as float32, of about `side` squared at most."""
    step = max(1, round((pixels.shape[0] * pixels.shape[1]) ** 0.5 / side))
    return pixels[::step, ::step].astype(np.float32)


def stretch(plane: np.ndarray) -> np.ndarray:
    """Stretches a (height, width) plane to uint8, with background at 0 and its brightest parts at 255."""
    is_integer = plane.dtype.kind in "iu"
    if plane.dtype not in (np.uint8, np.uint16):
        plane = _finite(plane)
    sample = _without_padding(subsample(plane))
    # Local means, so that the offset is the middle of the read noise and not its lower tail.
    black = quantile(cv2.blur(sample, (_BACKGROUND_BLOCK,) * 2)[::2, ::2], _BACKGROUND_SHARE)
    white = quantile(sample, 1 - _CLIPPED_SHARE)
    if white - black > _HOT_PIXEL_FACTOR * (quantile(sample, 0.99) - black):
        plane, white = _without_hot_pixels(plane, black, white)
    # A range of a few counts is read noise, which stretching would turn into a pattern.
    min_range = _MIN_RANGE if is_integer else 1e-6 * abs(white)
    if white - black <= min_range:
        white = float(plane.max())
    if white - black <= min_range:
        return np.zeros(plane.shape, np.uint8)
    gain = 255 / (white - black)
    # The small shift keeps exact halves from rounding differently at each bit depth.
    return cv2.addWeighted(plane, gain, plane, 0, 0.003 - black * gain, dtype=cv2.CV_8U)


def _without_padding(sample: np.ndarray) -> np.ndarray:
    """Drops the rows and columns of zeros that aligning or stitching adds to an image with an offset."""
    if not sample.size / 2 < cv2.countNonZero(sample) < sample.size:
        return sample
    inner = sample[sample.any(axis=1)][:, sample.any(axis=0)]
    return inner if inner.all() else sample


def _without_hot_pixels(plane: np.ndarray, black: float, white: float) -> tuple[np.ndarray, float]:
    """The plane and its white level, with hot pixels replaced if it was they that set the level."""
    median = cv2.medianBlur(np.ascontiguousarray(plane), 3)
    height = float(median.max()) - black
    if not 0 < _HOT_PIXEL_FACTOR * height < white - black:
        return plane, white
    repaired = np.where(plane > black + 2 * height, median, plane)
    return repaired, quantile(subsample(repaired), 1 - _CLIPPED_SHARE)


def _finite(plane: np.ndarray) -> np.ndarray:
    """Float32 without NaN or infinity: those pixels, usually padding, become background."""
    plane = plane.astype(np.float32)
    known = np.isfinite(plane)
    if not known.all():
        plane[~known] = quantile(plane[known], 10 * _BACKGROUND_SHARE) if known.any() else 0
    return plane


def signal_to_noise(plane: np.ndarray) -> float:
    """The height of a stretched plane's brightest structures over its noise, after downsampling.

    Uneven illumination does not count as signal.
    """
    coarse_scale, fine_scale = (min(0.5, side / max(plane.shape)) for side in _SNR_SIDES)
    snr = _signal_to_noise(rescale(plane, coarse_scale))
    if snr >= WEAK_SNR or fine_scale == coarse_scale:
        return snr
    # In a wide field, small cells look like noise at the coarse scale, so try a finer one.
    fine_snr = _signal_to_noise(rescale(plane, fine_scale))
    return fine_snr if fine_snr >= WEAK_SNR else snr


def _signal_to_noise(coarse: np.ndarray) -> float:
    if min(coarse.shape) < _MIN_SIDE:
        return 0
    coarse = coarse.astype(np.float32)
    steps = np.abs(coarse[:, 1:] - coarse[:, :-1])
    # The median step is 0 in photon-starved images, and the mean step grows with true edges.
    noise = max(quantile(steps, 0.5), 0.5 * float(steps.mean()), 0.5)
    smooth = cv2.blur(cv2.medianBlur(coarse, 3), (3, 3))  # The median drops hot pixels.
    margin = _BACKGROUND_WINDOW // 2
    padded = np.pad(smooth, margin, "reflect", reflect_type="odd")  # Continues gradients past the edges.
    surroundings = cv2.blur(padded, (_BACKGROUND_WINDOW,) * 2)[margin:-margin, margin:-margin]
    return quantile(smooth - surroundings, _SIGNAL_QUANTILE) / noise
