"""Small images for the tests of the published tissue methods."""

import numpy as np
from scipy import ndimage

STAINS = np.array([[57.107, 56.532, 42.482], [43.673, 55.591, 64.186]])
UNIT_STAINS = STAINS / np.linalg.norm(STAINS, axis=1, keepdims=True) * np.sqrt(3)


def stained(*, haematoxylin=0, dab=0):
    """The picture of known amounts of the two stains."""
    amounts = np.stack(np.broadcast_arrays(haematoxylin, dab), axis=-1)
    return np.rint(255 - amounts @ UNIT_STAINS).clip(0, 255).astype(np.uint8)


def flat(colour, shape=(40, 50)):
    return np.full((*shape, 3), colour, np.uint8)


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def clouds(shape, seed=0, sigma=3):
    """Smooth noise from 0 to 1."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return np.clip(0.4 + field / (4 * field.std()), 0, 1)


def tissue(shape, seed=0):
    """Simulated stain texture with some camera noise."""
    clean = stained(haematoxylin=110 * clouds(shape, seed), dab=130 * clouds(shape, seed + 1) ** 2)
    return clean - np.minimum(clean, noise(clean.shape, seed) // 64)
