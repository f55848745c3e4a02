"""Fetching from the Atlas."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.jobs import JobSerializer, accepted
from atlas.api.requests import Body, names_field, text_field, validated
from atlas.api.views import Endpoint
from atlas.sync.request import IMAGE_CHOICES, MAX_GENES, SyncRequest, queue_sync


class SyncSerializer(Body):
    genes = names_field(MAX_GENES, help_text="Symbols, synonyms, Ensembl ids, or `colon-markers`")
    cancer = text_field(help_text="Keeps cores to this cancer and its normal tissue")
    normals = names_field(50, help_text="Normal tissues in place of the cancer's own")
    images = serializers.ChoiceField(IMAGE_CHOICES, default="all")
    release = text_field(10, help_text="Empty for the newest")
    tables = serializers.BooleanField(default=False, help_text="Also fetch the tables that triage reads")


class Syncs(Endpoint):
    @extend_schema(request=SyncSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Fetches genes and their images from the Atlas. The job's result counts them and names failures."""
        body = validated(SyncSerializer, request.data)
        return accepted(queue_sync(SyncRequest(**body), user=self.user), request)
