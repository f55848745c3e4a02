from django.conf import settings
from django.db import models
from django.db.models import Q

from atlas.models.blobs import Blob
from atlas.models.images import AboutImage
from atlas.models.labels import Grades


class Review(AboutImage, Grades):
    """A curator's decision. Rows are only ever added; the image points at the one that stands."""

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
