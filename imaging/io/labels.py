"""Label images: one integer per object, and 0 for background."""

import struct
import zlib
from typing import BinaryIO

import imagecodecs
import numpy as np

from imaging.errors import ImageError
from imaging.io.formats import open_image
from imaging.io.jpeg_png import JpegReader


def read_labels(stream: BinaryIO) -> np.ndarray:
    """The (height, width) integer labels of a mask. In a colour image, each colour but black is a label."""
    with open_image(stream) as (_, reader):
        if isinstance(reader, JpegReader):
            raise ImageError("JPEG blurs a mask's labels; save the mask as PNG or TIFF")
        if (indices := reader.palette_indices()) is not None:
            return indices
        picture = reader.picture()
    pixels = picture.pixels
    if picture.projected_planes > 1 or (pixels.shape[2] > 1 and not picture.is_colour):
        raise ImageError("the mask has several planes; save one 2-D label image")
    labels = pixels[..., 0]
    if picture.is_colour and (pixels[..., 1:3] != pixels[..., :1]).any():
        labels = pixels[..., :3] @ np.array([1, 2**16, 2**32])
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels).all() and (labels == np.rint(labels)).all()):
            raise ImageError("the mask holds fractions or NaN; labels must be whole numbers")
        labels = labels.astype(np.int64)
    if labels.min() < 0:
        raise ImageError("the mask holds negative labels; the background must be 0, and objects above it")
    return np.ascontiguousarray(labels)


def encode_labels(labels: np.ndarray) -> bytes:
    """A 16-bit greyscale PNG. Written here because zlib-ng on unfiltered rows is thrice as fast as libpng."""
    if labels.dtype != np.uint16 and not 0 <= labels.min() <= labels.max() <= 0xFFFF:
        raise ValueError("labels must lie between 0 and 65,535")
    height, width = labels.shape
    rows = np.zeros((height, 1 + 2 * width), np.uint8)  # Each row starts with its filter type, 0.
    rows[:, 1:].view(">u2")[:] = labels
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0),
        b"IDAT" + imagecodecs.zlibng_encode(rows, level=2),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
