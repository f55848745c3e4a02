"""Hashes and parts of open files."""

import hashlib
import io
from typing import IO, Any, BinaryIO, cast


def hash_stream(stream: BinaryIO) -> str:
    """The SHA-256 of the whole stream."""
    stream.seek(0)
    return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


class _Window(io.RawIOBase):
    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self._stream, self._start, self._size, self._position = stream, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        self._stream.seek(self._start + self._position)
        data = self._stream.read(min(len(buffer), self._size - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def window(stream: IO[bytes], *, start: int = 0, size: int) -> BinaryIO:
    """A part of a stream, as a file of its own. Closing it leaves the stream open."""
    return cast(BinaryIO, io.BufferedReader(_Window(stream, start, size), buffer_size=4096))
