"""Frozen runs, their results and their files."""

from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import FilterSet, NumberFilter
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from atlas.api.filters import GENE_HELP, FlagFilter, IdFilter, choice_filter, gene_id, text_filter
from atlas.api.requests import counts_field, id_field, validated
from atlas.api.views import Readable, download, file_of
from screening.models import Result, ScreenRun
from screening.runs.comparison import changed_calls, with_causes


class RunSerializer(serializers.ModelSerializer):
    calls = counts_field(help_text="Proteins by call")
    files = serializers.SerializerMethodField(help_text="The address of each, by name")
    created_by = serializers.CharField(source="created_by.username", allow_null=True)

    class Meta:
        model = ScreenRun
        fields = [
            *("id", "screen", "question", "provenance", "fingerprint", "calls", "left_out", "notes"),
            *("changes", "files", "created_by", "created_at"),
        ]

    def get_files(self, run: ScreenRun) -> dict[str, str]:
        address = reverse("api:runs-detail", [run.pk], request=self.context["request"])
        return {name: f"{address}files/{name}" for name in run.file_names()}


class ComparisonSerializer(serializers.Serializer):
    since = id_field(required=False, help_text="The earlier run; by default the screen's run before")


class ChangeSerializer(serializers.Serializer):
    protein = serializers.IntegerField(source="protein_id")
    gene = serializers.CharField()
    name = serializers.CharField()
    kind = serializers.CharField(help_text="A new or lost candidate, or otherwise changed")
    before = serializers.CharField(help_text="Its call; empty if the run lacks it")
    after = serializers.CharField()
    causes = serializers.ListField(child=serializers.CharField())


class ChangesSerializer(serializers.Serializer):
    since = serializers.IntegerField(allow_null=True, help_text="Null for a screen's first run")
    results = ChangeSerializer(many=True)


class RunFilter(FilterSet):
    screen = IdFilter()


class Runs(Readable):
    """Frozen answers, newest first."""

    queryset = ScreenRun.objects.finished().select_related("created_by")
    serializer_class = RunSerializer
    filterset_class = RunFilter
    newest_first = True

    @extend_schema(responses=file_of("*/*"), parameters=[OpenApiParameter("file", str, "path")])
    def file(self, request: Request, pk: str, file: str) -> FileResponse:
        """report.html, results.csv or another of the run's files."""
        run = self.get_object()
        if file not in run.file_names():
            raise Http404(f"The run has no such file. It has {', '.join(run.file_names())}")
        return download(run.file(file), name=file)

    @extend_schema(parameters=[ComparisonSerializer], responses=ChangesSerializer)
    @action(detail=True, query=("since",))
    def changes(self, request: Request, pk: str) -> Response:
        """The calls that differ from an earlier run's, each with its causes."""
        run = self.get_object()
        asked = validated(ComparisonSerializer, request.query_params)
        since = asked.get("since", run.changes.get("previous"))
        changes = []
        if since:
            before = get_object_or_404(ScreenRun.objects.finished(), pk=since)
            changes = with_causes(changed_calls(before, run), before, run)
        return Response(ChangesSerializer({"since": since, "results": changes}).data)


class ResultSerializer(serializers.ModelSerializer):
    class Meta:
        model = Result
        exclude = ["spans"]


class ResultFilter(FilterSet):
    run = IdFilter()
    screen = IdFilter("run__screen")
    gene = text_filter(method="of_gene", help_text=GENE_HELP)
    protein = IdFilter()
    call = choice_filter("call", Result.Call.values)
    max_q = NumberFilter("q_value", lookup_expr="lte")
    per_antibody = FlagFilter(help_text="True for a row per antibody, in place of one per protein")

    def of_gene(self, rows: QuerySet[Result], _: str, gene: str) -> QuerySet[Result]:
        return rows.filter(protein=gene_id(gene))


class Results(Readable):
    """What each run says of each protein, in order of run and rank."""

    queryset = Result.objects.filter(run__complete=True).defer("spans")
    serializer_class = ResultSerializer
    filterset_class = ResultFilter

    def filter_queryset(self, queryset: Any) -> QuerySet[Any, Any]:
        if self.action == "list" and not self.request.query_params.get("per_antibody"):
            queryset = queryset.filter(per_antibody=False)
        return super().filter_queryset(queryset)
