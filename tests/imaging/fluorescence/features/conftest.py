import numpy as np
import pytest
from scipy import ndimage

from imaging.fluorescence.features.regions import Regions


@pytest.fixture
def regions():
    """Five irregular regions that touch each other, the background and every edge of the image."""
    random = np.random.default_rng(1)
    labels = ndimage.gaussian_filter(random.normal(size=(6, 90, 117)), (0, 9, 9)).argmax(axis=0)
    return Regions(labels.astype(np.int32), 5)


@pytest.fixture
def planes(regions):
    """Two textured planes that are partly correlated."""
    random = np.random.default_rng(2)
    shared, first, second = ndimage.gaussian_filter(random.normal(size=(3, *regions.labels.shape)), (0, 2, 2))
    return [np.clip(90 + 300 * (shared + own), 0, 255).astype(np.uint8) for own in (first, second)]


@pytest.fixture
def masks(regions):
    return [regions.labels == label for label in range(1, regions.count + 1)]
