from typing import BinaryIO, cast

from django.core.files.storage import default_storage
from django.db import models


class Blob(models.Model):
    """A stored file, named by the hash of its content. The row is written after the file."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    size = models.BigIntegerField()
    extension = models.CharField(max_length=12)
    unnamed_since = models.DateTimeField(null=True, blank=True, help_text="When nothing was found to name it")

    def __str__(self) -> str:
        return self.storage_name

    @property
    def storage_name(self) -> str:
        return f"{self.sha256[:2]}/{self.sha256}.{self.extension}"

    def open(self) -> BinaryIO:
        return cast(BinaryIO, default_storage.open(self.storage_name))

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()
