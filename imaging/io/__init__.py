"""Reads image files. The content decides the format, and limits are checked before any pixel is read."""

from imaging.io.formats import (
    FORMAT_NAMES,
    IMAGE_ENDINGS,
    encode_labels,
    inspect_image,
    looks_like_image,
    read_image,
    read_labels,
    strip_ending,
)
from imaging.io.picture import MAX_SIDE, ImageHeader, ImageTooLargeError, Picture

__all__ = [
    "FORMAT_NAMES",
    "IMAGE_ENDINGS",
    "MAX_SIDE",
    "ImageHeader",
    "ImageTooLargeError",
    "Picture",
    "encode_labels",
    "inspect_image",
    "looks_like_image",
    "read_image",
    "read_labels",
    "strip_ending",
]
