"""CSV exports, streamed as they are read."""

from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from atlas.api.filters import GENE_HELP, gene_id
from atlas.api.requests import id_field, text_field, validated
from atlas.api.views import Endpoint, file_of
from atlas.catalog.cohorts import find_cohort
from screening.exports.selection import Selection
from screening.exports.tables import TABLES, stream_csv


class SelectionSerializer(serializers.Serializer):
    gene = text_field(help_text=GENE_HELP)
    cohort = text_field(help_text="Its name")
    batch = id_field(required=False, help_text="Images that this batch added or named")


class Exports(Endpoint):
    query = tuple(SelectionSerializer().fields)

    @extend_schema(
        parameters=[SelectionSerializer, OpenApiParameter("table", str, "path", enum=list(TABLES))],
        responses=file_of("text/csv"),
    )
    def retrieve(self, request: Request, table: str) -> StreamingHttpResponse:
        """A row per cell, field, core, patient or protein, each with its parents' ids.

        A curator's decision outranks the prediction, as it does in a screen. While cores are
        analysed again under a new scoring, the means of patients and proteins answer 409.
        """
        if table not in TABLES:
            raise Http404(f"There is no such export. There are {', '.join(TABLES)}")
        asked = validated(SelectionSerializer, request.query_params)
        selection = Selection(
            protein_id=gene_id(asked["gene"]) if asked.get("gene") else None,
            cohort=find_cohort(asked["cohort"]) if asked.get("cohort") else None,
            batch_id=asked.get("batch"),
        )
        return StreamingHttpResponse(
            stream_csv(table, selection),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": content_disposition_header(True, f"{table}.csv")},
        )
