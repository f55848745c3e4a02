"""The work queue. The database holds its state, and Celery only wakes the workers."""

from typing import ClassVar

from django.conf import settings
from django.db import models
from django.db.models import Q


class State(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    OK = "ok"
    UNUSABLE = "unusable"
    FAILED = "failed"


OPEN_STATES = (State.PENDING, State.RUNNING)
SHORT_SHEET_ROWS = 50


class Priority(models.IntegerChoices):
    """Lower goes first."""

    INTERACTIVE = 0
    BULK = 1
    BACKGROUND = 2

    @classmethod
    def of_sheet(cls, rows: int) -> Priority:
        """Someone is probably waiting for a short sheet, so its images go ahead of any backlog."""
        return cls.INTERACTIVE if rows <= SHORT_SHEET_ROWS else cls.BULK


class Work(models.Model):
    """A queued task, which one worker at a time holds by a lease."""

    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    reason = models.TextField(blank=True)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.BULK)
    attempts = models.PositiveSmallIntegerField(default=0)
    not_before = models.DateTimeField(null=True, blank=True)
    lease_token = models.UUIDField(null=True, blank=True)
    lease_expires_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["state", "priority", "id"], name="%(class)s_queue")]
        constraints: ClassVar[list[models.BaseConstraint]] = [
            models.CheckConstraint(
                name="%(class)s_refusal_has_reason",
                condition=~Q(state__in=["failed", "unusable"]) | ~Q(reason=""),
            ),
            models.CheckConstraint(
                name="%(class)s_is_leased_while_running",
                condition=Q(state="running", lease_token__isnull=False, lease_expires_at__isnull=False)
                | (~Q(state="running") & Q(lease_token=None)),
            ),
        ]


class Job(Work):
    """Work other than one image's analysis. `workers.jobs` maps each kind to its service."""

    kind = models.CharField(max_length=30)
    arguments = models.JSONField(default=dict)
    key = models.CharField(max_length=200, blank=True, help_text="Open jobs with one key are one job")
    progress = models.FloatField(default=0, help_text="From 0 to 1")
    activity = models.CharField(max_length=200, blank=True, help_text="What it is doing now")
    result = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True)

    class Meta(Work.Meta):
        constraints = [
            *Work.Meta.constraints,
            models.UniqueConstraint(
                fields=["key"],
                condition=Q(state__in=["pending", "running"]) & ~Q(key=""),
                name="one_open_job_per_key",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"
