"""Reads a core, rejects an image that cannot show a DAB stain, and surveys the section."""

import math
from typing import BinaryIO

import cv2
import numpy as np

from imaging.io import ImageTooLargeError, Picture, read_image
from imaging.planes import Pyramid
from imaging.tissue.filters import channel_range
from imaging.tissue.section import THUMBNAIL_SIDE, Section, UnusableError, survey_section

MIN_SIDE = 64
GREYSCALE = "the image is greyscale: DAB and haematoxylin can only be told apart in colour"
FLUORESCENCE = "the image looks like fluorescence, not a brightfield DAB stain: analyse it as a field"
BLANK = "no tissue found: the image is blank"
_BAND_ROWS = 256  # Converted at a time, which bounds memory.


def load_section(stream: BinaryIO, pixel_size: float | None, *, from_atlas: bool = False) -> Section:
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
    return survey_section(
        pyramid, pixel_size=pixel_size, metadata_pixel_size=picture.pixel_size, from_atlas=from_atlas
    )


def to_rgb(picture: Picture) -> np.ndarray:
    """Uint8 RGB of a colour picture. What is transparent becomes white, like any other padding."""
    rgb = _to_bytes(picture.pixels[..., :3])
    if picture.pixels.shape[2] > 3:
        alpha = picture.pixels[..., 3]
        rgb[alpha < alpha.max() / 2] = 255
    return rgb


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return np.require(pixels, requirements=["C", "W"])
    bands = [slice(top, top + _BAND_ROWS) for top in range(0, len(pixels), _BAND_ROWS)]
    brightest = max(float(np.nan_to_num(pixels[band], posinf=0).max(initial=0)) for band in bands)
    # Cameras of 10 to 14 bits fill only part of a 16-bit file, and floats run to 1 or to 255.
    if pixels.dtype.kind == "f" and brightest < 2:
        full_scale = 1.0
    else:
        full_scale = max(255, 2 ** int(np.ceil(np.log2(brightest + 1))) - 1)
    rgb = np.empty(pixels.shape, np.uint8)
    for band in bands:
        rows = np.nan_to_num(pixels[band].astype(np.float32)).clip(0, full_scale)
        rgb[band] = cv2.convertScaleAbs(rows, alpha=255 / full_scale)
    return rgb


def why_not_colour(picture: Picture) -> str:
    # ImageJ can save 16-bit colour only as three channels of these names.
    if picture.is_colour or [name.lower() for name in picture.channel_names] == ["red", "green", "blue"]:
        return ""
    return GREYSCALE if picture.pixels.shape[2] <= 2 and len(picture.channel_names) < 2 else FLUORESCENCE


def why_not_brightfield(overview: np.ndarray) -> str:
    """The reason that an RGB overview cannot show a DAB stain, or ""."""
    darkest, brightest = channel_range(overview)
    if int(brightest.max()) - int(brightest.min()) < 4 and int(darkest.max()) - int(darkest.min()) < 4:
        return BLANK
    if np.count_nonzero(brightest - darkest > 2) < 1e-4 * darkest.size:
        return GREYSCALE
    red, green, blue = (plane.astype(np.float32) for plane in cv2.split(overview))
    pale = darkest > np.float32(0.55) * np.maximum(brightest, 160)
    brown = (red > green) & (green > blue) & (green > 0.4 * red) & (blue > 0.25 * green)
    lit = brightest > 20
    return FLUORESCENCE if np.count_nonzero((pale | brown) & lit) <= 0.5 * np.count_nonzero(lit) else ""
