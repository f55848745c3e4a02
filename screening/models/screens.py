from django.conf import settings
from django.db import models

from atlas.models import Cohort, Job


class Screen(models.Model):
    """A saved question: in this cohort, which proteins differ between this cancer and its normal tissue?"""

    name = models.CharField(max_length=200)
    cohort = models.ForeignKey(Cohort, models.PROTECT, related_name="screens")
    cancer = models.CharField(max_length=100)
    normals = models.JSONField(
        default=list, blank=True, help_text="Normal tissues; empty for the cancer's own pair"
    )
    subtype = models.CharField(
        max_length=100, blank=True, help_text="Text that a cancer core's histology holds"
    )
    genes = models.JSONField(default=list, blank=True, help_text="The watch list; empty for every protein")
    parameters = models.JSONField(default=dict, blank=True)
    triaged_genes = models.PositiveIntegerField(
        null=True, blank=True, help_text="Genes to correct over; empty to follow the triages that were run"
    )
    every_minutes = models.PositiveIntegerField(
        null=True, blank=True, help_text="Time between ticks; empty for a screen that is only run by hand"
    )
    emails = models.JSONField(default=list, blank=True, help_text="Addresses that are told of changed calls")
    next_tick_at = models.DateTimeField(null=True, blank=True, db_index=True)
    last_tick = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="+")
    notified_run = models.ForeignKey(
        "ScreenRun",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="The run whose calls the addresses know",
    )
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="scheduled_screen_has_next_tick",
                condition=models.Q(every_minutes=None, next_tick_at=None)
                | models.Q(every_minutes__isnull=False, every_minutes__gt=0, next_tick_at__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.name


class TriageRecord(models.Model):
    """The most genes that a triage has ranked for one cancer.

    Triage looks at the Atlas's own cores, so a later screen of them corrects over all of these genes.
    """

    cancer = models.CharField(max_length=100, unique=True)
    genes = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.genes} genes for {self.cancer}"
