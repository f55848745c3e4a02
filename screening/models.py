"""Saved screens, their runs and results, and curators' verdicts."""

from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q

from atlas.models import Blob, Cohort, Job, Protein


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
                condition=Q(every_minutes=None, next_tick_at=None)
                | Q(every_minutes__isnull=False, every_minutes__gt=0, next_tick_at__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.name

    def last_run(self) -> ScreenRun | None:
        return self.runs.finished().order_by("pk").last()


class TriageRecord(models.Model):
    """The most genes that a triage has ranked for one cancer.

    Triage looks at the Atlas's own cores, so a later screen of them corrects over all of these genes.
    """

    cancer = models.CharField(max_length=100, unique=True)
    genes = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.genes} genes for {self.cancer}"


class ScreenRunQuerySet(models.QuerySet["ScreenRun"]):
    def finished(self) -> Self:
        return self.filter(complete=True)


class ScreenRun(models.Model):
    """An immutable snapshot. It refers to no image, review or classifier, so later changes leave it alone."""

    screen = models.ForeignKey(Screen, models.PROTECT, related_name="runs")
    complete = models.BooleanField(default=False, help_text="Set once all its results are written")
    question = models.JSONField(help_text="The cohort, tissues, genes and parameters as they were")
    provenance = models.JSONField(help_text="Classifiers, Atlas releases and software version")
    fingerprint = models.CharField(max_length=64, help_text="A hash of the question and the inputs")
    files = models.JSONField(help_text="The hash of each file, by name. inputs.csv.gz has a row per core")
    calls = models.JSONField(help_text="Proteins by call")
    left_out = models.JSONField(help_text="Cores that did not count, by reason")
    notes = models.JSONField(default=list)
    changes = models.JSONField(default=dict, help_text="What differs from the screen's run before")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True)
    created_at = models.DateTimeField()

    objects = ScreenRunQuerySet.as_manager()

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def scorer(self) -> int:
        """The version of the built-in scorer. Runs of the first did not record it."""
        return self.provenance.get("scorer", 1)

    @property
    def scoring_version_id(self) -> int | None:
        """The cohort's own scoring that was in effect."""
        return (self.provenance.get("scoring_version") or {}).get("id")

    @property
    def scorer_in_words(self) -> str:
        own = self.provenance.get("scoring_version")
        with_own = f" with version {own['number']} of the cohort’s scoring" if own else ""
        return f"built-in scorer {self.scorer}{with_own}"

    def ranking(self) -> models.QuerySet[Result]:
        """The results with a row per protein."""
        return self.results.filter(per_antibody=False)

    def file_names(self) -> list[str]:
        """The files on offer. The packed copy of patients.csv is only for the pages."""
        return sorted(name for name in self.files if name != "patients.csv.gz")

    def file(self, name: str) -> Blob:
        return Blob.objects.get(pk=self.files[name])


class Result(models.Model):
    """A row of results.csv or, where it names an antibody, of antibodies.csv."""

    class Call(models.TextChoices):
        CANDIDATE = "candidate", "Candidate"
        SUGGESTIVE = "suggestive", "Suggestive"
        NO_EVIDENCE = "no_evidence", "No evidence"
        TOO_FEW_PATIENTS = "too_few_patients", "Too few patients"

    run = models.ForeignKey(ScreenRun, models.CASCADE, related_name="results", db_index=False)
    protein = models.ForeignKey(Protein, models.PROTECT, related_name="results")
    per_antibody = models.BooleanField()
    antibody = models.CharField(max_length=100, blank=True)
    gene = models.CharField(max_length=100)
    name = models.CharField(max_length=100)
    rank = models.PositiveIntegerField()
    call = models.CharField(max_length=20, choices=Call)
    p_value = models.FloatField(null=True)
    q_value = models.FloatField(null=True)
    expression_effect = models.FloatField(null=True)
    location_effect = models.FloatField(null=True)
    normal_patients = models.PositiveIntegerField()
    cancer_patients = models.PositiveIntegerField()
    details = models.JSONField(help_text="The row's other columns")
    spans = models.JSONField(
        default=dict, help_text="Where the protein's rows lie in the run's packed tables"
    )

    class Meta:
        indexes = [
            models.Index(fields=["run", "per_antibody", "rank"]),
            # Rows are wide, so all that lists filter and sort by is also kept here.
            models.Index(
                name="listed_results",
                fields=[
                    *("run", "protein", "call", "rank", "expression_effect", "location_effect"),
                    *("p_value", "q_value", "cancer_patients", "name", "gene"),
                ],
                condition=Q(per_antibody=False),
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "protein", "per_antibody", "antibody"], name="one_result_per_run"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.call}"


class Verdict(models.Model):
    """A curator's verdict on a protein in a screen. All are kept; the latest holds in later runs too."""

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
