"""Files in an S3 bucket. It needs the `server` extra, so only the settings refer to it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends.s3 import S3Storage


@contextmanager
def _as_disk_errors() -> Iterator[None]:
    """Raises S3 errors as I/O errors, so that workers wait for the outage to end and fail no image."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise OSError(errno.EIO, f"The S3 storage cannot be used: {error}") from error


class BucketStorage(S3Storage):
    """S3-compatible storage, which machines share."""

    max_memory_size = 32 << 20

    def exists(self, name: str) -> bool:
        with _as_disk_errors():
            return bool(super().exists(name))

    def delete(self, name: str) -> None:
        with _as_disk_errors():
            super().delete(name)

    def listing(self, folder: str) -> Iterator[tuple[float, int, str]]:
        """The time of writing, size and name of each file under a folder."""
        with _as_disk_errors():
            for file in self.bucket.objects.filter(Prefix=f"{folder}/"):
                yield file.last_modified.timestamp(), file.size, file.key

    def _open(self, name: str, mode: str = "rb") -> Any:
        with _as_disk_errors():
            return File(super()._open(name, mode).file, name)  # Downloads now, not at the first read.

    def _save(self, name: str, content: File) -> Any:
        with _as_disk_errors():
            return super()._save(name, content)
