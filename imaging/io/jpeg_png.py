"""JPEG and PNG. Pillow parses the header, and imagecodecs decodes the pixels."""

from functools import cached_property
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.Image import DecompressionBombError
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from imaging.io.picture import MAX_SIDE, ImageTooLargeError, Picture

_JPEG_END = b"\xff\xd9"

_PNG_END = b"IEND\xaeB`\x82"
_PNG_FORMAT_BYTES = slice(24, 29)  # In the IHDR chunk, which comes first.
_PNG_GREY = 0


class _PillowHeader:
    """A file of one picture, with its header parsed and its pixels not yet read."""

    def __init__(self, stream: BinaryIO, header: ImageFile) -> None:
        self._stream = stream
        self._header = header
        self.width, self.height = header.size

    @cached_property
    def _data(self) -> bytes:
        """Read late, so that a file past the limits costs no memory."""
        self._stream.seek(0)
        return self._stream.read()

    def palette_indices(self) -> np.ndarray | None:
        return np.array(self._header) if self._header.mode == "P" else None


class JpegReader(_PillowHeader):
    """libjpeg-turbo, through imagecodecs, decodes four times as fast as Pillow."""

    def __init__(self, stream: BinaryIO, expected_channels: int | None) -> None:
        try:
            super().__init__(stream, JpegImageFile(stream))
        except DecompressionBombError as error:
            raise ImageTooLargeError(
                f"the image is too large; the limit is {MAX_SIDE:,} px a side"
            ) from error
        self._scan_start = stream.tell()

    def is_complete(self) -> bool:
        # libjpeg would fill the rest with grey. An EXIF thumbnail has its own end marker, before the scan.
        return self._data.rfind(_JPEG_END) >= self._scan_start

    def picture(self) -> Picture:
        if self._header.mode == "CMYK":
            return Picture(np.array(self._header.convert("RGB")), is_colour=True, is_lossy=True)
        pixels = imagecodecs.jpeg8_decode(self._data)
        return Picture(np.atleast_3d(pixels), is_colour=pixels.ndim == 3, is_lossy=True)


class PngReader(_PillowHeader):
    """libpng, through imagecodecs, is faster than Pillow and keeps 16-bit colour."""

    def __init__(self, stream: BinaryIO, expected_channels: int | None) -> None:
        super().__init__(stream, PngImageFile(stream))

    def is_complete(self) -> bool:
        return self._data.rfind(_PNG_END) >= 0

    def picture(self) -> Picture:
        bits, colour_type, _, _, interlaced = self._data[_PNG_FORMAT_BYTES]
        if colour_type == _PNG_GREY and bits >= 8 and not interlaced:
            # Imported late: a process that only checks uploads need not load Numba.
            from imaging.io.png_rows import decode_grey

            plane = decode_grey(self._data, width=self.width, height=self.height, bits=bits)
            return Picture(plane[..., None], is_colour=False)
        pixels = np.atleast_3d(imagecodecs.png_decode(self._data))
        is_colour = pixels.shape[2] >= 3
        return Picture(pixels if is_colour else pixels[..., :1], is_colour)
