"""Decoding of image files. The format is told by content, and limits are checked before any pixel is read."""

from imaging.io.formats import IMAGE_ENDINGS, looks_like_image, strip_ending
from imaging.io.labels import encode_labels, read_labels
from imaging.io.picture import MAX_SIDE, ImageHeader, ImageTooLargeError, Picture
from imaging.io.reader import inspect_image, read_image

__all__ = [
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
