"""Proteins, antibodies and cohorts."""

from typing import Any

from django.db.models import Prefetch, Q, QuerySet
from django_filters.rest_framework import FilterSet
from rest_framework import serializers

from atlas.api.filters import GENE_HELP, AntibodyFilter, gene_id, text_filter
from atlas.api.views import Readable
from atlas.catalog.cohorts import find_cohort
from atlas.files.tables.values import fold
from atlas.models import Antibody, Cohort, Protein, Synonym, Target


def current_targets(lookup: str = "targets") -> Prefetch:
    return Prefetch(lookup, Target.objects.current().select_related("protein").order_by("pk"), "in_effect")


class CohortSerializer(serializers.ModelSerializer):
    class Meta:
        model = Cohort
        fields = ["id", "name", "simulated"]


class TargetSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="protein_id")
    gene = serializers.CharField(source="protein.gene")
    name = serializers.CharField(source="protein.name")


class AntibodySerializer(serializers.ModelSerializer):
    cohort = CohortSerializer()
    proteins = TargetSerializer(source="in_effect", many=True)

    class Meta:
        model = Antibody
        fields = ["id", "name", "cohort", "proteins", "release", "reliability"]


class ProteinSerializer(serializers.ModelSerializer):
    gene = serializers.CharField(help_text="The Ensembl id, or else the name")
    synonyms = serializers.SerializerMethodField()
    antibodies = serializers.SerializerMethodField()

    class Meta:
        model = Protein
        fields = ["id", "gene", "name", "ensembl_id", "synonyms", "antibodies"]

    def get_synonyms(self, protein: Protein) -> list[str]:
        return sorted(synonym.name for synonym in protein.synonyms.all())

    def get_antibodies(self, protein: Any) -> list[int]:
        return [target.antibody_id for target in protein.in_effect]


class ProteinFilter(FilterSet):
    gene = text_filter(method="of_gene", help_text=GENE_HELP)
    search = text_filter(method="matching", help_text="Part of a symbol, synonym or Ensembl id")
    cohort = text_filter(method="of_cohort", help_text="Only those with an antibody in this cohort")

    def of_gene(self, rows: QuerySet[Protein], _: str, gene: str) -> QuerySet[Protein]:
        return rows.filter(pk=gene_id(gene))

    def matching(self, rows: QuerySet[Protein], _: str, text: str) -> QuerySet[Protein]:
        named = Q(folded_name__contains=fold(text))
        by_synonym = Q(pk__in=Synonym.objects.filter(named).values("protein"))
        return rows.filter(named | Q(ensembl_id__contains=text.upper()) | by_synonym)

    def of_cohort(self, rows: QuerySet[Protein], _: str, cohort: str) -> QuerySet[Protein]:
        targets = Target.objects.current().filter(antibody__cohort=find_cohort(cohort))
        return rows.filter(pk__in=targets.values("protein"))


class AntibodyListFilter(AntibodyFilter):
    to_antibody = ""

    name = text_filter(lookup_expr="iexact")


class Proteins(Readable):
    """Proteins that the Atlas or a sheet has named."""

    queryset = Protein.objects.prefetch_related("synonyms", current_targets())
    serializer_class = ProteinSerializer
    filterset_class = ProteinFilter


class Antibodies(Readable):
    """Antibodies, each as one cohort used it."""

    queryset = Antibody.objects.select_related("cohort").prefetch_related(current_targets())
    serializer_class = AntibodySerializer
    filterset_class = AntibodyListFilter


class Cohorts(Readable):
    """The Atlas, and each study."""

    queryset = Cohort.objects.all()
    serializer_class = CohortSerializer
