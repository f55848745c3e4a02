from typing import Self

from django.conf import settings
from django.db import models

from atlas.models import Blob, Protein
from screening.models.screens import Screen


class ScreenRunQuerySet(models.QuerySet["ScreenRun"]):
    def finished(self) -> Self:
        return self.filter(complete=True)


class ScreenRun(models.Model):
    """One frozen answer. It refers to no image, review or classifier, so nothing later can alter it."""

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

    def file_names(self) -> list[str]:
        """The files that a user may want. The packed copy of patients.csv serves the pages alone."""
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
                condition=models.Q(per_antibody=False),
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "protein", "per_antibody", "antibody"], name="one_result_per_run"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.call}"
