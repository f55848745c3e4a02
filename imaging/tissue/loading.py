"""Reads a core, rejects an image that cannot show a DAB stain, and surveys the section."""

import math
from typing import BinaryIO

from imaging.io import ImageTooLargeError, read_image
from imaging.tissue.brightfield import to_rgb, why_not_brightfield, why_not_colour
from imaging.tissue.pyramid import Pyramid
from imaging.tissue.section import THUMBNAIL_SIDE, Section, UnusableError, survey_section

MIN_SIDE = 64


def load_section(stream: BinaryIO, pixel_size: float | None) -> Section:
    """Raises ImageError for a file that cannot be read, and UnusableError for one that cannot be scored."""
    try:
        picture = read_image(stream)
    except ImageTooLargeError as error:
        raise ImageTooLargeError(
            f"{error}. For a whole slide, export each core as an image of its own: see docs/qupath.md"
        ) from error
    if reason := why_not_colour(picture):
        raise UnusableError(reason)
    pyramid = Pyramid(to_rgb(picture))
    if min(pyramid.width, pyramid.height) < max(MIN_SIDE, math.ceil(pyramid.side / 32)):
        raise UnusableError(
            f"the image is too small or narrow to score: {pyramid.width} x {pyramid.height} px"
        )
    if reason := why_not_brightfield(pyramid.within(THUMBNAIL_SIDE)):
        raise UnusableError(reason)
    return survey_section(pyramid, pixel_size=pixel_size, metadata_pixel_size=picture.pixel_size)
