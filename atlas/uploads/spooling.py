"""Receives a request's files into one temporary file, so that thousands need no memory and one handle."""

import io
import tempfile
from functools import cached_property
from typing import IO, Any, BinaryIO, cast

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler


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


class _Spool(io.BufferedRandom):
    """Lives for as long as any of the request's files does."""

    def __del__(self) -> None:
        self.close()


class SpoolingHandler(FileUploadHandler):
    chunk_size = 1 << 18

    @cached_property
    def spool(self) -> IO[bytes]:
        return _Spool(tempfile.TemporaryFile(buffering=0))

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.spool.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile:
        stream = window(self.spool, start=self.spool.tell() - file_size, size=file_size)
        return UploadedFile(stream, self.file_name, self.content_type, file_size, self.charset)
