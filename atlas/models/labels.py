"""Labels: the Atlas's, a sheet's, and curators' reviews."""

from django.conf import settings
from django.db import models
from django.db.models import Q

from atlas.models.batches import Published
from atlas.models.catalog import Antibody, Patient, Protein, Tissue
from atlas.models.files import Blob
from atlas.models.images import AboutImage, Field, TissueImage


class Grades(models.Model):
    """A label in the Atlas's vocabulary: a core's grades, or a field's locations."""

    cell_type = models.CharField(max_length=100, blank=True)
    level = models.CharField(max_length=30, blank=True)
    intensity = models.CharField(max_length=30, blank=True)
    quantity = models.CharField(max_length=30, blank=True)
    location = models.CharField(
        max_length=60, blank=True, help_text="Of a core: cytoplasmic, both or nuclear"
    )
    locations = models.JSONField(
        default=list, blank=True, help_text="Of a field: Atlas locations or patterns"
    )

    class Meta:
        abstract = True


class Annotation(Grades, Published):
    """A label from the Atlas or a sheet, at the level where it was given.

    The Atlas labels a cancer per patient, a normal tissue per cell type and fields per cell line.
    A sheet labels one core or one field.
    """

    antibody = models.ForeignKey(Antibody, models.PROTECT, related_name="annotations")
    tissue = models.ForeignKey(
        Tissue, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    patient = models.ForeignKey(
        Patient, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    cell_line = models.CharField(max_length=100, blank=True)
    field = models.ForeignKey(Field, models.CASCADE, null=True, blank=True, related_name="annotations")
    core = models.ForeignKey(TissueImage, models.CASCADE, null=True, blank=True, related_name="annotations")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="annotation_has_subject",
                condition=Q(tissue__isnull=False)
                | ~Q(cell_line="")
                | Q(field__isnull=False)
                | Q(core__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.level or "; ".join(self.locations)


class GeneSummary(Published):
    """What one Atlas release says of one gene over all tissues, cancers or cell lines: triage's input.

    `labels` is {tissue: {cell type: level}} for normal, {cancer: patients at each level, from
    not detected to high} for cancer, and {"main": [...], "additional": [...]} for subcellular.
    """

    class Kind(models.TextChoices):
        NORMAL = "normal"
        CANCER = "cancer"
        SUBCELLULAR = "subcellular"

    protein = models.ForeignKey(Protein, models.PROTECT, related_name="summaries")
    kind = models.CharField(max_length=12, choices=Kind)
    release = models.CharField(max_length=10, blank=True)
    release_rank = models.FloatField()
    from_table = models.BooleanField()
    antibody = models.CharField(max_length=100, blank=True, help_text="Named by the XML only")
    reliability = models.CharField(max_length=30, blank=True)
    labels = models.JSONField()
    digest = models.CharField(max_length=32)

    class Meta:
        verbose_name_plural = "gene summaries"
        indexes = [models.Index(fields=["kind", "release_rank"])]

    def __str__(self) -> str:
        return f"{self.protein}, {self.kind}, release {self.release or 'unknown'}"


class AtlasEntry(models.Model):
    """The version of a gene's XML that its images and labels come from."""

    protein = models.OneToOneField(Protein, models.CASCADE, related_name="atlas_entry")
    release = models.CharField(max_length=10, blank=True)

    class Meta:
        verbose_name_plural = "Atlas entries"

    def __str__(self) -> str:
        return f"{self.protein}, release {self.release or 'unknown'}"


class Review(AboutImage, Grades):
    """A curator's decision. Rows are only ever added, and the image points at the one in force."""

    class Decision(models.TextChoices):
        ACCEPT = "accept", "Accepted"
        CORRECT = "correct", "Corrected"
        EXCLUDE = "exclude", "Excluded"
        UNDO = "undo", "Undone"
        REGION = "region", "Region drawn"
        SECOND_READ = "second_read", "Second read"

    decision = models.CharField(max_length=12, choices=Decision)
    reason = models.TextField(blank=True)
    region = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")
    replaces = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The decision that stood before",
    )
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="reviews")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta(AboutImage.Meta):
        constraints = [
            *AboutImage.Meta.constraints,
            models.CheckConstraint(
                name="exclusion_has_reason", condition=~Q(decision="exclude") | ~Q(reason="")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_decision_display()} by {self.author}"
