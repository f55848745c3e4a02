from functools import cached_property
from typing import BinaryIO

from PIL.ImageFile import ImageFile


class FlatFile:
    """A file of one picture, whose header Pillow has parsed."""

    def __init__(self, stream: BinaryIO, header: ImageFile) -> None:
        self._stream = stream
        self._header = header
        self.width, self.height = header.size

    @cached_property
    def _data(self) -> bytes:
        """Read late, so that a file past the limits costs no memory."""
        self._stream.seek(0)
        return self._stream.read()
