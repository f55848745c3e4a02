from django.conf import settings
from django.db import models
from django.db.models import Q

from atlas.models import Protein
from screening.models.runs import ScreenRun
from screening.models.screens import Screen


class Verdict(models.Model):
    """What a curator made of a protein in a screen. All are kept, and the latest stands in later runs."""

    class Decision(models.TextChoices):
        SHORTLISTED = "shortlisted"
        DISMISSED = "dismissed"
        REOPENED = "reopened"

    screen = models.ForeignKey(Screen, models.PROTECT, related_name="verdicts")
    protein = models.ForeignKey(Protein, models.PROTECT, related_name="verdicts")
    run = models.ForeignKey(ScreenRun, models.PROTECT, related_name="+", help_text="The one they looked at")
    decision = models.CharField(max_length=12, choices=Decision)
    note = models.TextField(blank=True)
    stands = models.BooleanField(default=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["screen", "protein"], condition=Q(stands=True), name="one_standing_verdict"
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_decision_display()} by {self.author}"
