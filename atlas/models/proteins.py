from django.db import models
from django.db.models import Q

from atlas.models.batches import Published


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

    An Atlas antibody may have several targets. A lab's has one, and its `key` says which, so that
    a sheet which calls every antibody "1" does not hand one protein's images to all the others.
    """

    cohort = models.ForeignKey("Cohort", models.PROTECT, related_name="antibodies")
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
