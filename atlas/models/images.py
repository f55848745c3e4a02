"""Fluorescence fields and tissue cores. `atlas.models.kinds` lists what differs between them."""

from collections.abc import Mapping
from typing import ClassVar

from django.db import models
from django.db.models import Q

from atlas.models.batches import Published
from atlas.models.catalog import Antibody, Patient, Tissue
from atlas.models.files import Blob

type AnyImage = Field | TissueImage


class Image(Published):
    """What fields and cores share. The cohort is the antibody's."""

    name = models.CharField(max_length=500)
    key = models.CharField(
        max_length=200, help_text="The Atlas's file stem, or a hash of a lab's name and pixels"
    )
    url = models.URLField(max_length=500, blank=True, help_text="Where the Atlas lists it")
    pixel_size = models.FloatField(null=True, blank=True, help_text="Microns, where the user gave it")
    analysis = models.ForeignKey(
        "Analysis", models.SET_NULL, null=True, blank=True, related_name="+", help_text="The one that counts"
    )
    review = models.ForeignKey(
        "Review", models.SET_NULL, null=True, blank=True, related_name="+", help_text="The latest decision"
    )

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["antibody", "key"], name="one_%(class)s_per_key"),
            models.CheckConstraint(
                condition=Q(pixel_size=None) | Q(pixel_size__gt=0), name="%(class)s_pixel_size_is_positive"
            ),
        ]

    def __str__(self) -> str:
        return self.name


class Field(Image):
    """A fluorescence field. One that the Atlas lists has no files until they are fetched."""

    antibody = models.ForeignKey(Antibody, models.PROTECT, related_name="fields")
    cell_line = models.CharField(max_length=100, blank=True)
    channels = models.CharField(max_length=200, blank=True, help_text="Channel order, where the user gave it")
    cell_mask = models.ForeignKey(
        Blob, models.PROTECT, null=True, blank=True, related_name="+", help_text="The user's own cell labels"
    )

    def file_hashes(self) -> list[str]:
        """The SHA-256 of each file, sorted."""
        return sorted(self.files.values_list("blob_id", flat=True))

    def attach_files(self, files: Mapping[str, Blob]) -> None:
        FieldFile.objects.bulk_create(
            FieldFile(field=self, name=name, blob=blob) for name, blob in files.items()
        )


class FieldFile(models.Model):
    """One file of a field. Its name's suffix tells the channel."""

    field = models.ForeignKey(Field, models.CASCADE, related_name="files")
    name = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["field", "name"], name="one_field_file_per_name")]

    def __str__(self) -> str:
        return self.name


class TissueImage(Image):
    """One core of one patient. One that the Atlas lists has no blob until it is fetched."""

    antibody = models.ForeignKey(Antibody, models.PROTECT, related_name="cores")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="cores")
    tissue = models.ForeignKey(Tissue, models.PROTECT, related_name="cores")
    histology = models.CharField(
        max_length=500, blank=True, help_text="Site and subtype, joined by semicolons"
    )
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")
    region = models.ForeignKey(
        Blob, models.PROTECT, null=True, blank=True, related_name="+", help_text="The part that counts"
    )
    compartment = models.CharField(max_length=20, blank=True, help_text="Where the user gave it")
    target = models.CharField(
        max_length=20, blank=True, help_text="The cells to count, where the user gave them"
    )

    def file_hashes(self) -> list[str]:
        """The SHA-256 of its one file, or an empty string until that is fetched."""
        return [self.blob_id or ""]

    def attach_files(self, files: Mapping[str, Blob]) -> None:
        """Stores the one fetched file. Its name is not kept."""
        (self.blob,) = files.values()
        self.save(update_fields=["blob"])


class AboutImage(models.Model):
    """A row about exactly one field or core."""

    field = models.ForeignKey(Field, models.CASCADE, null=True, blank=True, related_name="%(class)s_rows")
    core = models.ForeignKey(
        TissueImage, models.CASCADE, null=True, blank=True, related_name="%(class)s_rows"
    )

    class Meta:
        abstract = True
        constraints: ClassVar[list[models.BaseConstraint]] = [
            models.CheckConstraint(
                name="%(class)s_has_one_image",
                condition=Q(field=None, core__isnull=False) | Q(core=None, field__isnull=False),
            )
        ]

    @property
    def image(self) -> AnyImage:
        image = self.field or self.core
        assert image is not None
        return image
