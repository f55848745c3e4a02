"""An image's analysis, with its cells and features."""

from django.db import models

from atlas.models.files import Blob
from atlas.models.images import AboutImage
from atlas.models.ledger import Work
from atlas.models.scoring import ScorerVersion

# In tables and reports, an image's status is its analysis's state or one of these.
NOT_FETCHED = "not fetched"
NOT_ANALYSED = "not analysed yet"
EXCLUDED = "excluded by a curator"


class Analysis(AboutImage, Work):
    """One image under one version of the segmenter or scorer, and one set of settings."""

    version = models.PositiveIntegerField()
    recipe = models.CharField(max_length=64, help_text="A hash of everything that the result depends on")
    given_pixel_size = models.FloatField(null=True, blank=True)
    given_channels = models.CharField(max_length=200, blank=True)
    given_mask = models.ForeignKey(
        Blob,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="A core's region or a field's cells",
    )
    target = models.CharField(max_length=20, blank=True, help_text="The cells of a core that are counted")
    scorer_version = models.ForeignKey(ScorerVersion, models.PROTECT, null=True, blank=True, related_name="+")

    flags = models.CharField(max_length=200, blank=True, help_text="Quality flags, joined by semicolons")
    pixel_size = models.FloatField(null=True, blank=True)
    pixel_size_source = models.CharField(max_length=30, blank=True)
    measurements = models.JSONField(default=dict)
    cell_mask = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")
    nucleus_mask = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")

    # A core is scored in every compartment, so the one in use can change without a new analysis.
    compartment = models.CharField(max_length=20, blank=True, help_text="The one that `measurements` are of")
    staining = models.JSONField(null=True, blank=True, help_text="Where the stain lies, if the nuclei show")

    class Meta(Work.Meta):
        verbose_name_plural = "analyses"
        constraints = [
            *Work.Meta.constraints,
            *AboutImage.Meta.constraints,
            models.UniqueConstraint(fields=["field", "recipe"], name="one_analysis_per_field_recipe"),
            models.UniqueConstraint(fields=["core", "recipe"], name="one_analysis_per_core_recipe"),
        ]

    def __str__(self) -> str:
        return f"analysis of {self.image}"


class CompartmentScores(models.Model):
    """A core's measurements in each compartment. They are kept apart, since few queries need them."""

    analysis = models.OneToOneField(Analysis, models.CASCADE, primary_key=True, related_name="+")
    measurements = models.JSONField()

    class Meta:
        verbose_name_plural = "compartment scores"

    def __str__(self) -> str:
        return f"scores of {self.analysis}"


class Cell(models.Model):
    """A segmented cell. Its features and probabilities are row `label - 1` of its analysis's arrays."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="cells", db_index=False)
    label = models.PositiveIntegerField()
    x = models.FloatField(help_text="Pixels")
    y = models.FloatField(help_text="Pixels")
    area = models.FloatField(help_text="Square microns")
    on_border = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["analysis", "label"], name="one_cell_per_label")]

    def __str__(self) -> str:
        return f"cell {self.label}"


class FeatureNames(models.Model):
    """The columns of one version of one feature family."""

    family = models.CharField(max_length=50)
    version = models.PositiveIntegerField()
    names = models.JSONField()

    class Meta:
        verbose_name_plural = "feature names"
        constraints = [
            models.UniqueConstraint(fields=["family", "version"], name="one_name_list_per_version")
        ]

    def __str__(self) -> str:
        return f"{self.family} {self.version}"


class StoredFeatures(models.Model):
    """An analysis's values for one family: little-endian float32, row by row."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="features", db_index=False)
    names = models.ForeignKey(FeatureNames, models.PROTECT, related_name="+")
    data = models.BinaryField()

    class Meta:
        verbose_name_plural = "stored features"
        constraints = [
            models.UniqueConstraint(fields=["analysis", "names"], name="one_feature_set_per_family")
        ]

    def __str__(self) -> str:
        return f"{self.names} of {self.analysis}"
