"""Filters that several lists share. Names become ids first, so that the database can use its indexes."""

from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema_field

from atlas.api.requests import MAX_ID
from atlas.catalog.cohorts import find_cohort
from atlas.catalog.genes import find_protein
from atlas.models import Target

GENE_HELP = "A symbol, synonym or Ensembl id"


@extend_schema_field({"type": "integer", "minimum": 1, "maximum": MAX_ID})
class IdFilter(django_filters.Filter):
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, min_value=1, max_value=MAX_ID, **options)


@extend_schema_field(bool)
class FlagFilter(django_filters.TypedChoiceFilter):
    """Unlike django-filter's own, it refuses a value that is neither true nor false."""

    def __init__(self, *args: Any, **options: Any) -> None:
        choices = [(word, word) for word in ("true", "false", "True", "False")]
        super().__init__(*args, choices=choices, coerce=lambda word: word.lower() == "true", **options)


def text_filter(*args: Any, **options: Any) -> django_filters.CharFilter:
    return django_filters.CharFilter(*args, max_length=500, **options)


def choice_filter(name: str, values: Any, **options: Any) -> django_filters.ChoiceFilter:
    return django_filters.ChoiceFilter(name, choices=[(value, value) for value in values], **options)


def gene_id(gene: str) -> int:
    """0, which no row has, for a gene that is not stored."""
    protein = find_protein(gene)
    return protein.pk if protein else 0


def antibodies_of(protein_id: int) -> list[int]:
    return list(Target.objects.current().filter(protein=protein_id).values_list("antibody", flat=True))


class AntibodyFilter(FilterSet):
    """For rows that lead to an antibody by the lookup prefix `to_antibody`."""

    to_antibody = "antibody__"

    gene = text_filter(method="of_gene", help_text=GENE_HELP)
    protein = IdFilter(method="of_protein")
    cohort = text_filter(method="of_cohort", help_text="Its name")

    def of_gene(self, rows: QuerySet[Any], name: str, gene: str) -> QuerySet[Any]:
        return self.of_protein(rows, name, gene_id(gene))

    def of_protein(self, rows: QuerySet[Any], _: str, protein_id: int) -> QuerySet[Any]:
        return rows.filter(**{f"{self.to_antibody}pk__in": antibodies_of(protein_id)})

    def of_cohort(self, rows: QuerySet[Any], _: str, cohort: str) -> QuerySet[Any]:
        return rows.filter(**{f"{self.to_antibody}cohort": find_cohort(cohort)})
