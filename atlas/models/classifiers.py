"""Classifiers, their predictions, and the protein map."""

from django.db import models
from django.db.models import Q

from atlas.models.analysis import Analysis
from atlas.models.files import Blob
from imaging.vocabulary import LEVELS, PATTERNS, TISSUE_LOCATIONS


class Task(models.TextChoices):
    FIELD_PATTERN = "field-pattern", "Field pattern"
    TISSUE_LEVEL = "tissue-level", "Tissue level"
    TISSUE_LOCATION = "tissue-location", "Tissue location"

    @property
    def aspect(self) -> str:
        """Pattern, level or location. A core's labels and measurements are stored under the last two."""
        return self.value.partition("-")[2]

    @property
    def classes(self) -> tuple[str, ...]:
        """The standard classes, in order. A trained classifier may have its own."""
        return {"pattern": PATTERNS, "level": LEVELS, "location": TISSUE_LOCATIONS}[self.aspect]


class Classifier(models.Model):
    """An immutable version. Only which one is active changes."""

    task = models.CharField(max_length=20, choices=Task)
    name = models.CharField(max_length=100)
    fingerprint = models.CharField(
        max_length=64, help_text="The file's hash, or the built-in scorer's version"
    )
    built_in = models.BooleanField(default=False)
    file = models.ForeignKey(Blob, models.PROTECT, null=True, blank=True, related_name="+")
    classes = models.JSONField()
    card = models.JSONField(default=dict, help_text="Features, training set and cross-validation")
    active = models.BooleanField(default=False)
    replaced = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="+", help_text="What a rollback restores"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task", "fingerprint"], name="one_classifier_per_fingerprint"),
            models.UniqueConstraint(fields=["task"], condition=Q(active=True), name="one_active_classifier"),
            models.CheckConstraint(
                condition=Q(built_in=True) | Q(file__isnull=False), name="trained_classifier_has_file"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} (#{self.pk})"


class FoldModel(models.Model):
    """The cross-validation fold that left out a training protein, and so predicts that protein's images."""

    MAX_GENE_LENGTH = 200

    classifier = models.ForeignKey(Classifier, models.CASCADE, related_name="fold_models", db_index=False)
    gene = models.CharField(
        max_length=MAX_GENE_LENGTH, help_text="An Ensembl id, or else a folded name. It may arrive later"
    )
    file = models.ForeignKey(Blob, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["classifier", "gene"], name="one_fold_model_per_gene")]

    def __str__(self) -> str:
        return f"{self.classifier} without {self.gene}"


class Prediction(models.Model):
    """One classifier's answer for one field, with its cells, or for one core."""

    analysis = models.ForeignKey(Analysis, models.CASCADE, related_name="predictions", db_index=False)
    classifier = models.ForeignKey(Classifier, models.PROTECT, related_name="predictions", db_index=False)
    label = models.CharField(
        max_length=500, blank=True, help_text="A level, a location, or patterns joined by semicolons"
    )
    probabilities = models.JSONField(help_text="By class; empty where a core's location cannot be told")
    confidence = models.FloatField(null=True, blank=True)
    uncertain = models.BooleanField(default=False)
    out_of_fold = models.BooleanField(default=False)
    variation = models.JSONField(default=dict, help_text="By class: the standard deviation between cells")
    cell_probabilities = models.JSONField(
        default=list, help_text="A row per cell, in the classifier's class order"
    )
    label_gap = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text="Steps from the Atlas's or a sheet's label; empty until compared"
    )

    class Meta:
        indexes = [
            models.Index(fields=["classifier", "confidence"], condition=Q(uncertain=True), name="uncertain"),
            models.Index(
                fields=["classifier", "-label_gap", "-confidence"],
                condition=Q(label_gap__gt=0),
                name="disagreeing",
            ),
            models.Index(fields=["id"], condition=Q(label_gap=None), name="uncompared"),
            models.Index(fields=["classifier", "id"], name="predictions_by_classifier"),
            models.Index(fields=["label", "id"], name="predictions_by_label"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["analysis", "classifier"], name="one_prediction_per_classifier")
        ]

    def __str__(self) -> str:
        return self.label


class ProteinMap(models.Model):
    """Proteins laid out and clustered by the features of their fields. The newest is the one shown."""

    points = models.JSONField(
        help_text="Each has protein (its id), gene, name, x and y (0 to 1), cluster, fields and patterns"
    )
    clusters = models.JSONField(help_text="Each has cluster (from 1), name, proteins and patterns (shares)")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"map of {len(self.points):,} proteins"
