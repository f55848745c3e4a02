"""A cohort's own scoring."""

from django.conf import settings
from django.db import models

from atlas.models.catalog import Cohort


class ScorerVersion(models.Model):
    """One version of a cohort's thresholds and taught tissue types. Only its undoing is recorded later."""

    cohort = models.ForeignKey(Cohort, models.PROTECT, related_name="scorer_versions")
    number = models.PositiveIntegerField(help_text="From 1 in each cohort")
    thresholds = models.JSONField(help_text="The DAB from which a cell is weak, moderate and strong")
    type_correction = models.JSONField(default=list, blank=True, help_text="A row for each tissue type")
    strokes = models.JSONField(default=list, blank=True, help_text="What the tissue types were taught from")
    controls = models.JSONField(default=list, blank=True, help_text="What the thresholds were set from")
    note = models.TextField(blank=True)
    replaces = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="+", help_text="What an undo restores"
    )
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    undone_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    undone_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cohort", "number"], name="one_scorer_version_per_number")
        ]

    def __str__(self) -> str:
        return f"version {self.number}"
