"""The features written plainly, pixel by pixel, with NumPy, SciPy, scikit-image, mahotas and PyWavelets."""

import warnings
from itertools import combinations

import mahotas
import numpy as np
import pywt
from scipy import ndimage, stats
from skimage import color, filters, measure
from sklearn.metrics import mutual_info_score

# Lifts a value that lies exactly on a bin's edge over any rounding in floating-point HSV.
NUDGE = 1e-9


def histogram(rgb):
    hsv = np.minimum(color.rgb2hsv(rgb) + NUDGE, 1)
    in_rgb = np.histogramdd(rgb.reshape(-1, 3), 8, [(0, 256)] * 3)[0]
    in_hsv = np.histogramdd(hsv.reshape(-1, 3), (20, 5, 5), [(0, 1)] * 3)[0]
    return np.append(in_rgb, in_hsv) / rgb[..., 0].size


def moments(rgb):
    spaces = [space.reshape(-1, 3).T for space in (rgb / 255, color.rgb2hsv(rgb))]
    values = []
    for channel in np.concatenate(spaces):
        values += [channel.mean(), channel.var(), stats.skew(channel), stats.kurtosis(channel)]
    values += [np.corrcoef(*pair)[0, 1] for space in spaces for pair in combinations(space, 2)]
    direction = np.exp(1j * np.deg2rad(np.floor(360 * spaces[1][0] + NUDGE))).mean()
    return [*values, direction.real, direction.imag, abs(direction)]


def coherence(rgb):
    colours = (rgb.astype(int) * 3 // 256) @ [9, 3, 1]
    regions = measure.label(colours + 1, connectivity=2)
    coherent = np.bincount(regions.ravel())[regions] >= 300
    return np.bincount((2 * colours + coherent).ravel(), minlength=54) / colours.size


def correlogram(rgb):
    colours = (rgb // 64) @ [16, 4, 1]
    values = []
    for distance in (1, 3):
        same, pairs = np.zeros((2, 64))
        for plane in (colours, colours[::-1], colours.T, colours.T[::-1]):
            here, there = plane[:-distance].ravel(), plane[distance:].ravel()
            same += np.bincount(here[here == there], minlength=64)
            pairs += np.bincount(here, minlength=64)
        values += list(same / np.maximum(pairs, 1))
    return values


def curve(rgb):
    hue, saturation, value = np.moveaxis(color.rgb2hsv(rgb), 2, 0)
    brown = ((360 * hue + NUDGE + 20) % 360 < 70) & (value >= 0.1) & (value < 0.95)
    return [np.mean(brown & (saturation - NUDGE > limit)) for limit in np.linspace(0.1, 0.5, 20)]


def colour_features(rgb):
    return np.concatenate([family(rgb) for family in (histogram, moments, coherence, correlogram, curve)])


def patch_corners(protein, count, size):
    """Greedy choice from the exact sum of every window on the 8 px grid."""
    totals = {
        (top, left): int(protein[top : top + size, left : left + size].sum())
        for top in range(0, protein.shape[0] - size + 1, 8)
        for left in range(0, protein.shape[1] - size + 1, 8)
    }
    chosen = []
    for top, left in sorted(totals, key=totals.get, reverse=True):
        if all(max(abs(top - y), abs(left - x)) >= size / 2 for y, x in chosen):
            chosen.append((top, left))
    return chosen[:count]


def haralick(image):
    return mahotas.features.haralick(image // 8, use_x_minus_y_variance=True)


def wavelet_energies(image):
    with warnings.catch_warnings(action="ignore"):  # Five levels are many for a small image.
        levels = pywt.wavedec2(image.astype(float), "db2", mode="periodization", level=5)[:0:-1]
    return np.array([[np.sqrt(np.mean(band**2)) for band in level] for level in levels])


def binary_patterns(image):
    def smallest_rotation(code):
        bits = f"{code:08b}"
        return min(int(bits[turn:] + bits[:turn], 2) for turn in range(8))

    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    codes = sum((ndimage.shift(image, step, order=0) >= image) * 2**bit for bit, step in enumerate(ring))
    rotations = np.array([smallest_rotation(code) for code in range(256)])
    return [np.mean(rotations[codes[1:-1, 1:-1]] == pattern) for pattern in np.unique(rotations)]


def colocalisation(dab, haematoxylin):
    dab, haematoxylin = dab.ravel() // 4, haematoxylin.ravel() // 4
    in_dab, in_nuclei = (stain > max(filters.threshold_otsu(stain), 5) for stain in (dab, haematoxylin))
    return [
        in_dab.mean(),
        in_nuclei.mean(),
        in_nuclei[in_dab].mean(),
        in_dab[in_nuclei].mean(),
        dab[in_nuclei].sum() / dab.sum(),
        np.corrcoef(dab, haematoxylin)[0, 1],
        mutual_info_score(dab, haematoxylin) / np.log(2),
    ]
