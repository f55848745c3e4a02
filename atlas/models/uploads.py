from django.conf import settings
from django.db import models
from django.db.models import Q

from atlas.models.batches import Batch
from atlas.models.blobs import Blob
from atlas.models.ledger import Job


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
