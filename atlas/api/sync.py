"""Fetching from the Atlas."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.jobs import JobSerializer, accepted
from atlas.api.requests import Body, names_field, text_field, validated
from atlas.api.views import Endpoint
from atlas.errors import LimitError
from atlas.sync.plan import plan_sync
from atlas.sync.request import IMAGE_CHOICES, MAX_GENES, SyncRequest, queue_sync

# A dry run answers in the request, and asks the Atlas for each gene.
DRY_RUN_GENES = 25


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
