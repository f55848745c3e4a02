import io
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from imaging.reading.picture import Picture

_END_CHUNK = b"IEND\xaeB`\x82"


class PngFile:
    """Pillow parses the header; libpng, through imagecodecs, decodes faster and keeps 16-bit colour."""

    def __init__(self, stream: BinaryIO) -> None:
        self._data = stream.read()
        self._header = PngImageFile(io.BytesIO(self._data))
        self.width, self.height = self._header.size

    def is_whole(self) -> bool:
        return self._data.rfind(_END_CHUNK) >= 0

    def picture(self) -> Picture:
        pixels = np.atleast_3d(imagecodecs.png_decode(self._data))
        is_colour = pixels.shape[2] >= 3
        return Picture(pixels if is_colour else pixels[..., :1], is_colour)

    def palette_indices(self) -> np.ndarray | None:
        return np.array(self._header) if self._header.mode == "P" else None
