"""Batches, which make a load take effect whole or not at all, and let it be withdrawn."""

from typing import TYPE_CHECKING, Self

from django.conf import settings
from django.db import models
from django.db.models import Q

if TYPE_CHECKING:
    from atlas.models.images import AnyImage


class Batch(models.Model):
    """One upload, ingest or sync. What it adds or withdraws takes effect when it is done."""

    class Kind(models.TextChoices):
        ATLAS_XML = "atlas_xml", "Atlas XML"
        ATLAS_TABLE = "atlas_table", "Atlas table"
        SHEET = "sheet"
        UPLOAD = "upload"
        SYNC = "sync"

    class State(models.TextChoices):
        LOADING = "loading"
        DONE = "done"
        FAILED = "failed"
        WITHDRAWN = "withdrawn"

    kind = models.CharField(max_length=12, choices=Kind)
    name = models.CharField(max_length=255)
    state = models.CharField(max_length=10, choices=State, default=State.LOADING, db_index=True)
    counts = models.JSONField(default=dict, help_text="Items by outcome")
    notes = models.JSONField(default=list, help_text="What the user should know, such as unmatched names")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    lease_expires_at = models.DateTimeField(
        null=True, blank=True, help_text="Renewed while it loads. An upload has none, since its job goes on"
    )
    compared_when = models.CharField(
        max_length=10, blank=True, help_text="Its state when its labels were last compared with predictions"
    )

    def __str__(self) -> str:
        return self.name


class BatchItem(models.Model):
    """The outcome of one sheet row, gene or file."""

    class Outcome(models.TextChoices):
        ADDED = "added"
        UPDATED = "updated"
        UNCHANGED = "unchanged"
        VALID = "valid"
        SKIPPED = "skipped"
        FAILED = "failed"

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="items")
    row = models.PositiveIntegerField(null=True, blank=True)
    name = models.TextField()
    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.TextField(blank=True)
    field = models.ForeignKey("Field", models.SET_NULL, null=True, blank=True, related_name="+")
    core = models.ForeignKey("TissueImage", models.SET_NULL, null=True, blank=True, related_name="+")
    corrections = models.JSONField(default=dict, help_text="What it changed in a stored image, as [old, new]")
    pending_corrections = models.JSONField(
        null=True, blank=True, help_text="The values that it gives a stored image once its batch is done"
    )

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=Q(pending_corrections__isnull=False), name="uncorrected")
        ]
        constraints = [
            models.CheckConstraint(
                name="batch_item_refusal_has_reason",
                condition=~Q(outcome__in=["failed", "skipped"]) | ~Q(reason=""),
            )
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.outcome}"

    @property
    def image(self) -> AnyImage | None:
        return self.field or self.core


def in_effect(prefix: str = "") -> Q:
    """Matches rows whose batch is done and that no finished batch has withdrawn.

    `prefix` leads to the row from another model, as in "core__".
    """
    unfinished = Batch.objects.exclude(state=Batch.State.DONE).values("pk")
    still_there = Q(**{f"{prefix}withdrawn_in": None}) | Q(**{f"{prefix}withdrawn_in__in": unfinished})
    # Given a join to the batches, PostgreSQL may read every row once for each batch.
    return ~Q(**{f"{prefix}batch__in": unfinished}) & still_there


class PublishedQuerySet[Row: models.Model](models.QuerySet[Row]):
    def current(self) -> Self:
        return self.filter(in_effect())


class Published(models.Model):
    """A row that one batch adds and a later one may withdraw. It is never deleted."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="+")
    withdrawn_in = models.ForeignKey(Batch, models.PROTECT, null=True, blank=True, related_name="+")

    objects = PublishedQuerySet.as_manager()

    class Meta:
        abstract = True
