"""Sorts labelled images by expression level, for the methods that fit a distribution to each."""

from collections.abc import Sequence

import numpy as np

from imaging.vocabulary import LEVELS

MIN_IMAGES_PER_LEVEL = 2


def images_by_level(levels: Sequence[str], *, image_count: int) -> dict[str, np.ndarray]:
    """The indices of the images of each level that occurs, in `LEVELS` order."""
    if len(levels) != image_count:
        raise ValueError(f"There are {image_count} images but {len(levels)} levels.")
    if unknown := sorted({str(level) for level in levels} - set(LEVELS)):
        raise ValueError(f"Unknown level {unknown[0]!r}: use {', '.join(LEVELS)}.")
    labels = np.asarray(levels)
    images = {level: np.flatnonzero(labels == level) for level in LEVELS if level in set(levels)}
    if len(images) < 2:
        raise ValueError(f"Images of at least two levels are needed; found {', '.join(images) or 'none'}.")
    for level, indices in images.items():
        if len(indices) < MIN_IMAGES_PER_LEVEL:
            raise ValueError(
                f"Too few images of level {level}: {len(indices)}, where at least {MIN_IMAGES_PER_LEVEL} "
                "are needed. Add more, or leave that level out."
            )
    return images
