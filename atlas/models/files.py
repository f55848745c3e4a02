"""Stored files, uploads that collect them, and downloads from the Atlas."""

from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import models
from django.db.models import Q

from atlas.models.batches import Batch
from atlas.models.ledger import Job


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


class Upload(models.Model):
    """A sheet that collects its files. Submitting it makes its batch."""

    sheet = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    sheet_path = models.CharField(max_length=500)
    rows = models.PositiveIntegerField()
    defaults = models.JSONField(default=dict, help_text="Values for columns that the sheet leaves empty")
    batch = models.OneToOneField(Batch, models.CASCADE, null=True, blank=True, related_name="upload")
    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"upload {self.pk}"


class UploadFile(models.Model):
    """A received file: stored, or refused for the reason in `problem`."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files", db_index=False)
    path = models.CharField(max_length=500)
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["upload", "path"], name="one_upload_file_per_path"),
            models.CheckConstraint(
                name="refused_upload_file_has_problem", condition=Q(blob__isnull=False) | ~Q(problem="")
            ),
        ]

    def __str__(self) -> str:
        return self.path


class AtlasPace(models.Model):
    """The rate limit: when any worker may next send a request to the Atlas or to one mirror."""

    site = models.CharField(max_length=300, primary_key=True)
    next_request_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.site


class AtlasFile(models.Model):
    """A gene's XML or a table as it was last loaded, so that the next request can be conditional."""

    url = models.CharField(max_length=1000, primary_key=True)
    etag = models.TextField(blank=True)
    last_modified = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64)
    release = models.CharField(max_length=10, blank=True)

    def __str__(self) -> str:
        return self.url
