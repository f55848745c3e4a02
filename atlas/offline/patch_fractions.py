"""The protein fraction of each patch of a core, for the patch count search."""

import numpy as np

from atlas.offline.items import Item
from imaging.errors import ImageError
from imaging.reading import read_image
from imaging.tissue.brightfield import to_rgb, why_not_colour
from imaging.tissue.paper import balance_white, patch_fractions
from imaging.tissue.pyramid import Pyramid
from imaging.tissue.section import UnusableError, survey_section


def measure_fractions(item: Item) -> np.ndarray | str:
    """The fractions, best patch first, or the reason that there are none."""
    if item.problem:
        return item.problem
    try:
        with item.files[0].open("rb") as stream:
            picture = read_image(stream)
        if reason := why_not_colour(picture):
            return reason
        rgb = to_rgb(picture)
        return patch_fractions(
            balance_white(rgb, survey_section(Pyramid(rgb), pixel_size=item.pixel_size).white)
        )
    except (ImageError, UnusableError, OSError) as error:
        return str(error)
