from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from imaging.io.flat_file import FlatFile
from imaging.io.picture import Picture

_END_CHUNK = b"IEND\xaeB`\x82"
_FORMAT_BYTES = slice(24, 29)  # In the IHDR chunk, which comes first.
_GREY = 0


class PngFile(FlatFile):
    """Pillow parses the header; libpng, through imagecodecs, decodes faster and keeps 16-bit colour."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream, PngImageFile(stream))

    def is_whole(self) -> bool:
        return self._data.rfind(_END_CHUNK) >= 0

    def picture(self) -> Picture:
        bits, colour_type, _, _, interlaced = self._data[_FORMAT_BYTES]
        if colour_type == _GREY and bits >= 8 and not interlaced:
            # Imported late: a process that only checks uploads need not load Numba.
            from imaging.io.png_rows import decode_grey

            plane = decode_grey(self._data, width=self.width, height=self.height, bits=bits)
            return Picture(plane[..., None], is_colour=False)
        pixels = np.atleast_3d(imagecodecs.png_decode(self._data))
        is_colour = pixels.shape[2] >= 3
        return Picture(pixels if is_colour else pixels[..., :1], is_colour)

    def palette_indices(self) -> np.ndarray | None:
        return np.array(self._header) if self._header.mode == "P" else None
