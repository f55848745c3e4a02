"""The protein fraction of each patch of a core, for the patch count search."""

import numpy as np

from atlas.files.analyze.items import Item
from imaging.errors import ImageError
from imaging.tissue.loading import load_section
from imaging.tissue.paper import balance_white, patch_fractions
from imaging.tissue.section import UnusableError


def measure_fractions(item: Item) -> np.ndarray | str:
    """The fractions, best patch first, or the reason that there are none."""
    if item.problem:
        return item.problem
    try:
        with item.files[0].open("rb") as stream:
            section = load_section(stream, item.pixel_size)
        return patch_fractions(balance_white(section.pyramid.halved(0), section.white))
    except (ImageError, UnusableError, OSError) as error:
        return str(error)
