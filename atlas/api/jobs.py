"""Background jobs, and the request that queues a sync with the Atlas."""

from typing import Any

from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.filters import choice_filter, text_filter
from atlas.api.requests import Body, names_field, text_field, validated
from atlas.api.views import Endpoint, Readable, to_poll
from atlas.errors import LimitError
from atlas.models import Job, State
from atlas.sync.request import IMAGE_CHOICES, MAX_GENES, SyncRequest, queue_sync
from atlas.sync.service import plan_sync

# A dry run answers in the request, and asks the Atlas for each gene.
DRY_RUN_GENES = 25


class JobSerializer(serializers.ModelSerializer):
    url = serializers.HyperlinkedIdentityField("api:jobs-detail", help_text="Poll it until `ok` or `failed`")
    created_by = serializers.CharField(source="created_by.username", allow_null=True)

    class Meta:
        model = Job
        fields = [
            *("id", "url", "kind", "state", "reason", "progress", "activity", "result"),
            *("created_by", "created_at", "finished_at"),
        ]


class JobFilter(FilterSet):
    kind = text_filter()
    state = choice_filter("state", State.values)


class Jobs(Readable):
    """Screens, syncs, trainings and uploads that are queued, running or done, newest first."""

    queryset = Job.objects.select_related("created_by").defer("arguments")
    serializer_class = JobSerializer
    filterset_class = JobFilter
    newest_first = True


def accepted(job: Job, request: Request) -> Response:
    job.refresh_from_db()
    return to_poll(JobSerializer(job, context={"request": request}))


class SyncSerializer(Body):
    genes = names_field(MAX_GENES, help_text="Symbols, synonyms, Ensembl ids, or `colon-markers`")
    cancer = text_field(help_text="Keeps cores to this cancer and its normal tissue")
    normals = names_field(50, help_text="Normal tissues in place of the cancer's own")
    images = serializers.ChoiceField(IMAGE_CHOICES, default="all")
    release = text_field(10, help_text="Empty for the newest")
    tables = serializers.BooleanField(default=False, help_text="Also fetch the tables that triage reads")
    dry_run = serializers.BooleanField(
        default=False, help_text=f"Say what it would fetch, for up to {DRY_RUN_GENES} genes"
    )


class PlanSerializer(serializers.Serializer):
    genes = serializers.IntegerField()
    tables = serializers.IntegerField()
    cores = serializers.IntegerField()
    bytes = serializers.IntegerField(help_text="An estimate")
    already_stored = serializers.IntegerField()
    problems = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField())

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"fields": serializers.IntegerField()}  # DRF has an attribute so named.


class Syncs(Endpoint):
    @extend_schema(request=SyncSerializer, responses={202: JobSerializer, 200: PlanSerializer})
    def create(self, request: Request) -> Response:
        """Fetches genes and their images from the Atlas. The job's result counts them and names failures."""
        body = validated(SyncSerializer, request.data)
        dry_run = body.pop("dry_run")
        asked = SyncRequest(**body).checked()
        if not dry_run:
            return accepted(queue_sync(asked, user=self.user), request)
        if len(asked.genes) > DRY_RUN_GENES:
            raise LimitError(
                f"A dry run takes at most {DRY_RUN_GENES} genes here: use `markerlens sync --dry-run`"
            )
        return Response(PlanSerializer(plan_sync(asked)).data)
