"""Batches, and the outcome of each of their rows."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.filters import choice_filter
from atlas.api.requests import counts_field
from atlas.api.views import Endpoint, Readable, to_poll
from atlas.ingest.batches import analysis_counts, batch_state, loading_job, withdraw_batch
from atlas.models import Batch, BatchItem, Role, State

LISTED_PROBLEMS = 100


class RowSerializer(serializers.ModelSerializer):
    row = serializers.IntegerField(allow_null=True, help_text="Its line in the sheet")

    class Meta:
        model = BatchItem
        fields = ["row", "name", "outcome", "reason", "field", "core"]


class BatchSerializer(serializers.ModelSerializer):
    url = serializers.HyperlinkedIdentityField("api:batches-detail")
    rows = serializers.HyperlinkedIdentityField(
        "api:rows-list", lookup_url_kwarg="batch", help_text="The outcome of each row, once it is done"
    )
    state = serializers.SerializerMethodField(help_text="loading, done, failed or withdrawn")
    reason = serializers.SerializerMethodField(help_text="Why it failed, or what it waits for")
    progress = serializers.SerializerMethodField(help_text="Of loading, from 0 to 1")
    counts = counts_field(help_text="Rows by outcome")
    notes = serializers.ListField(child=serializers.CharField())
    created_by = serializers.CharField(source="created_by.username", allow_null=True)

    class Meta:
        model = Batch
        fields = [
            *("id", "url", "kind", "name", "state", "reason", "progress", "counts", "notes", "rows"),
            *("created_by", "created_at", "finished_at"),
        ]

    def get_state(self, batch: Batch) -> str:
        return batch_state(batch)

    def get_reason(self, batch: Batch) -> str:
        return job.reason if (job := loading_job(batch)) else ""

    def get_progress(self, batch: Batch) -> float:
        if batch.state != Batch.State.LOADING:
            return 1
        return job.progress if (job := loading_job(batch)) else 0


class BatchDetailSerializer(BatchSerializer):
    problems = serializers.SerializerMethodField(help_text=f"The first {LISTED_PROBLEMS} rows that failed")
    analyses = serializers.SerializerMethodField(help_text="Its images, by the state of their analysis")

    class Meta(BatchSerializer.Meta):
        fields = [*BatchSerializer.Meta.fields, "problems", "analyses"]

    @extend_schema_field(RowSerializer(many=True))
    def get_problems(self, batch: Batch) -> Any:
        failed = batch.items.filter(outcome=BatchItem.Outcome.FAILED).order_by("pk")
        return RowSerializer(failed[:LISTED_PROBLEMS], many=True).data

    @extend_schema_field(counts_field())
    def get_analyses(self, batch: Batch) -> dict[str, int]:
        return analysis_counts(batch, State.values)


class BatchFilter(FilterSet):
    kind = choice_filter("kind", Batch.Kind.values)


class RowFilter(FilterSet):
    outcome = choice_filter("outcome", BatchItem.Outcome.values)


class Batches(Readable):
    """Uploads, ingests and syncs, newest first. What a batch adds takes effect when it is done."""

    queryset = Batch.objects.select_related("created_by", "upload__job")
    filterset_class = BatchFilter
    newest_first = True

    def get_serializer_class(self) -> type[BatchSerializer]:
        return BatchSerializer if self.action == "list" else BatchDetailSerializer

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], role=Role.ADMIN)
    def withdraw(self, request: Request, pk: str) -> Response:
        """Takes a mistaken upload out of future runs. Uploading it again brings it back."""
        withdraw_batch(self.get_object())
        return self.show(self.get_object())


@extend_schema(parameters=[OpenApiParameter("batch", int, "path")])
class Rows(mixins.ListModelMixin, Endpoint):
    """The outcome of each row of a batch."""

    queryset = BatchItem.objects.none()
    serializer_class = RowSerializer
    filterset_class = RowFilter

    def filter_queryset(self, queryset: Any) -> QuerySet[Any, Any]:
        return super().filter_queryset(get_object_or_404(Batch, pk=self.kwargs["batch"]).items.all())


def accepted_batch(batch: Batch, request: Request) -> Response:
    return to_poll(BatchDetailSerializer(batch, context={"request": request}))
