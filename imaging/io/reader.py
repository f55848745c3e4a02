"""Reads a file's header or its pixels, whatever its format."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from imaging.errors import ImageError
from imaging.io.formats import EXTENSIONS, identify
from imaging.io.jpeg import JpegFile
from imaging.io.picture import ImageHeader, Picture, check_sides
from imaging.io.png import PngFile
from imaging.io.tiff import TiffFile

ImageFile = JpegFile | PngFile | TiffFile

_FLAT_FORMATS: dict[str, type[JpegFile | PngFile]] = {"JPEG": JpegFile, "PNG": PngFile}
# What Pillow, tifffile and imagecodecs raise on malformed data.
_DECODING_ERRORS = (
    ArithmeticError,
    AssertionError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def inspect_image(stream: BinaryIO) -> ImageHeader:
    """The format and size, after checking the limits and that the file is whole. Decodes no pixels."""
    with open_image(stream) as (image_format, image):
        return ImageHeader(image_format, EXTENSIONS[image_format], image.width, image.height)


def read_image(stream: BinaryIO, *, channels: int | None = None) -> Picture:
    """The pixels and metadata. A z-stack is projected by its maximum.

    `channels`, the number expected, settles what the pages of a TIFF with no channel axis are.
    """
    with open_image(stream, channels) as (_, image):
        return image.picture()


@contextmanager
def open_image(stream: BinaryIO, channels: int | None = None) -> Iterator[tuple[str, ImageFile]]:
    """A checked image file and its format. Decoding faults inside the block become ImageError."""
    image_format, plain = identify(stream)
    try:
        image = TiffFile(plain, channels) if image_format == "TIFF" else _FLAT_FORMATS[image_format](plain)
        check_sides(image.width, image.height)
        if not image.is_whole():
            raise ImageError(f"the {image_format} file is cut off; copy or download it again")
        yield image_format, image
    except _DECODING_ERRORS as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # The disk's fault, not the file's.
        raise ImageError(f"the {image_format} file is damaged or cut off ({error})") from error
    finally:
        stream.seek(0)
