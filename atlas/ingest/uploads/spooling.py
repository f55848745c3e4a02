"""Spools a request's files into one temporary file, so that thousands need little memory and one handle."""

import io
import tempfile
from functools import cached_property
from typing import IO

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

from atlas.files.local import window


class _Spool(io.BufferedRandom):
    """Closes once none of the request's files refers to it."""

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
