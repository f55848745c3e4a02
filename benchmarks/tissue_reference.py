"""What a user would write with scikit-image, NumPy and SciPy: the baseline for speed and for scoring."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, stats
from skimage import color, measure


def read_rgb(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("RGB"))


def core_job(path: Path) -> None:
    """Reads and unmixes a core, runs the patch filter, and measures the five kinds of colour feature."""
    rgb = read_rgb(path)
    ndimage.uniform_filter(color.separate_stains(rgb, color.hdx_from_rgb)[..., 1], 224)
    hsv = color.rgb2hsv(rgb)
    np.histogramdd(hsv.reshape(-1, 3), (10, 10, 10))
    for plane in (*np.moveaxis(rgb, 2, 0), *np.moveaxis(hsv, 2, 0)):
        plane.mean(), plane.var(), stats.skew(plane, None), stats.kurtosis(plane, None)
    np.bincount(measure.label((rgb // 86).astype(int) @ [9, 3, 1] + 1).ravel())
    colours = (rgb // 64).astype(int) @ [16, 4, 1]
    for plane in (colours, colours.T):
        for step in (1, 3):
            np.bincount(plane[step:][plane[step:] == plane[:-step]])
    for low in np.linspace(0.1, 0.5, 20):
        ((hsv[..., 0] < 0.1) & (hsv[..., 1] > low)).mean()


def mean_dab(rgb: np.ndarray) -> float:
    """The plain score: mean DAB of whatever is darker than glass."""
    return float(color.separate_stains(rgb, color.hdx_from_rgb)[..., 1][rgb.mean(2) < 220].mean())
