"""Proteins, antibodies, cohorts, tissues and patients."""

from django.db import models
from django.db.models import Q

from atlas.models.batches import Published


class Cohort(models.Model):
    """The Atlas, or one study. Patient ids belong to their cohort, and a screen never pools cohorts."""

    ATLAS_NAME = "Human Protein Atlas"

    name = models.CharField(max_length=100)
    folded_name = models.CharField(max_length=200, unique=True)
    simulated = models.BooleanField(default=False)
    scorer_version = models.ForeignKey(
        "ScorerVersion",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The one in effect",
    )

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        """The name as plain text, marked if the cohort is simulated."""
        needs_mark = self.simulated and "simulated" not in self.folded_name
        return f"{self.name} (simulated)" if needs_mark else self.name

    @property
    def is_atlas(self) -> bool:
        return self.name == self.ATLAS_NAME


class Tissue(models.Model):
    """A normal tissue or a cancer type, named in lower case."""

    name = models.CharField(max_length=100)
    is_cancer = models.BooleanField()
    normals = models.JSONField(
        default=dict, help_text="For a cancer: the user's choice of normal tissues, each with its cell types"
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "is_cancer"], name="one_tissue_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def condition(self) -> str:
        return "cancer" if self.is_cancer else "normal"


class Patient(models.Model):
    cohort = models.ForeignKey(Cohort, models.PROTECT, related_name="patients")
    name = models.CharField(max_length=100)
    folded_name = models.CharField(max_length=200)
    sex = models.CharField(max_length=20, blank=True)
    age = models.PositiveSmallIntegerField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cohort", "folded_name"], name="one_patient_per_cohort")
        ]

    def __str__(self) -> str:
        return self.name


class Protein(models.Model):
    """A gene's product. A lab's own protein has a name and no Ensembl id."""

    ensembl_id = models.CharField(max_length=20, blank=True)
    name = models.CharField(max_length=100)
    folded_name = models.CharField(max_length=200, db_index=True)
    name_release = models.FloatField(default=0, help_text="Rank of the Atlas release that gave the name")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["ensembl_id"], condition=~Q(ensembl_id=""), name="one_protein_per_id"
            ),
            models.UniqueConstraint(
                fields=["folded_name"], condition=Q(ensembl_id=""), name="one_own_protein_per_name"
            ),
        ]
        indexes = [models.Index(fields=["ensembl_id"])]

    def __str__(self) -> str:
        return self.name

    @property
    def gene(self) -> str:
        """The `gene` column of every output."""
        return self.ensembl_id or self.name


class Synonym(models.Model):
    protein = models.ForeignKey(Protein, models.CASCADE, related_name="synonyms")
    name = models.CharField(max_length=100)
    folded_name = models.CharField(max_length=200, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["protein", "folded_name"], name="one_synonym_per_protein")
        ]

    def __str__(self) -> str:
        return self.name


class Antibody(models.Model):
    """An antibody as one cohort used it.

    An Atlas antibody may have several targets. A lab's has one, which is part of its `key`, so that
    proteins do not share their images when a sheet calls every antibody "1".
    """

    cohort = models.ForeignKey(Cohort, models.PROTECT, related_name="antibodies")
    name = models.CharField(max_length=100)
    key = models.CharField(max_length=220)
    release = models.CharField(
        max_length=10, blank=True, help_text="The Atlas release of its images and labels"
    )
    reliability = models.CharField(
        max_length=30, blank=True, help_text="The Atlas's grade of its tissue staining"
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cohort", "key"], name="one_antibody_per_cohort")]

    def __str__(self) -> str:
        return self.name


class Target(Published):
    """Says that an antibody binds a protein."""

    protein = models.ForeignKey(Protein, models.PROTECT, related_name="targets")
    antibody = models.ForeignKey(Antibody, models.PROTECT, related_name="targets")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["protein", "antibody"], name="one_target_per_pair")]

    def __str__(self) -> str:
        return f"{self.antibody} binds {self.protein}"
