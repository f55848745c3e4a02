from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.Image import DecompressionBombError
from PIL.JpegImagePlugin import JpegImageFile

from imaging.io.flat_file import FlatFile
from imaging.io.picture import MAX_SIDE, ImageTooLargeError, Picture

_END_OF_IMAGE = b"\xff\xd9"


class JpegFile(FlatFile):
    """Pillow parses the header; libjpeg-turbo, through imagecodecs, decodes four times faster than it."""

    def __init__(self, stream: BinaryIO) -> None:
        try:
            super().__init__(stream, JpegImageFile(stream))
        except DecompressionBombError as error:
            raise ImageTooLargeError(
                f"the image is too large; the limit is {MAX_SIDE:,} px a side"
            ) from error
        self._scan_start = stream.tell()

    def is_whole(self) -> bool:
        # libjpeg would fill the rest with grey. An EXIF thumbnail has its own end marker, before the scan.
        return self._data.rfind(_END_OF_IMAGE) >= self._scan_start

    def picture(self) -> Picture:
        if self._header.mode == "CMYK":
            return Picture(np.array(self._header.convert("RGB")), is_colour=True, is_lossy=True)
        pixels = imagecodecs.jpeg8_decode(self._data)
        return Picture(np.atleast_3d(pixels), is_colour=pixels.ndim == 3, is_lossy=True)
