"""Uploads: in one request, or in parts through a draft."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.batches import BatchDetailSerializer, RowSerializer, accepted_batch, counts_field
from atlas.api.requests import Body, JsonParser, validated
from atlas.api.upload_bodies import (
    ParcelSerializer,
    PartSerializer,
    WholeUploadSerializer,
    parcel_of,
    read_form,
)
from atlas.api.views import Endpoint
from atlas.errors import InputError, LimitError
from atlas.files.uploads.limits import MAX_REQUEST_FILES
from atlas.ingest.uploads import service
from atlas.ingest.uploads.service import check_parcel, submit_upload
from atlas.models import Role, Upload, UploadFile


class DryRunSerializer(serializers.Serializer):
    counts = counts_field(source="batch.counts", help_text="Rows by outcome: valid or failed")
    notes = serializers.ListField(source="batch.notes", child=serializers.CharField())
    rows = RowSerializer(source="items", many=True)


class DraftSerializer(serializers.ModelSerializer):
    url = serializers.HyperlinkedIdentityField("api:drafts-detail")
    files = serializers.IntegerField(source="files.count", help_text="Files that await loading")

    class Meta:
        model = Upload
        fields = ["id", "url", "sheet_path", "rows", "files", "batch", "created_at"]


class ChecksumsSerializer(Body):
    files = serializers.DictField(
        child=serializers.RegexField("^[0-9a-fA-F]{64}$"), help_text="Each file's SHA-256, by its path"
    )

    def to_internal_value(self, data: Any) -> Any:
        files = data.get("files") if isinstance(data, dict) else None
        if isinstance(files, dict) and len(files) > MAX_REQUEST_FILES:
            raise LimitError(f"One request takes at most {MAX_REQUEST_FILES:,} checksums")
        return super().to_internal_value(data)


class MissingSerializer(serializers.Serializer):
    missing = serializers.ListField(child=serializers.CharField(), help_text="The paths still to send")


class ReceivedFileSerializer(serializers.ModelSerializer):
    sha256 = serializers.CharField(source="blob_id", allow_null=True, help_text="Null if it was refused")

    class Meta:
        model = UploadFile
        fields = ["path", "sha256", "problem"]


class ReceiptSerializer(serializers.Serializer):
    files = ReceivedFileSerializer(many=True)


class Uploads(Endpoint):
    parser_classes = [MultiPartParser]
    query = ("dry_run",)

    @extend_schema(
        request=WholeUploadSerializer,
        parameters=[OpenApiParameter("dry_run", bool, description="The same as in the form")],
        responses={202: BatchDetailSerializer, 200: DryRunSerializer},
    )
    def create(self, request: Request) -> Response:
        """Sends a sheet with its images, loose or zipped. Poll the batch until it is no longer `loading`.

        Sending a row again never duplicates it. A dry run answers 200, and needs only the sheet.
        """
        form = read_form(WholeUploadSerializer, request)
        parcel = parcel_of(form)
        if form["dry_run"]:
            checked = check_parcel(parcel, names=filter(None, form.get("names", "").splitlines()))
            return Response(DryRunSerializer(checked).data)
        if not parcel.files:
            raise InputError(
                "The upload has no images: add them as `files`, or set `dry_run` to check the sheet"
            )
        return accepted_batch(submit_upload(service.start_upload(parcel, user=self.user)), request)


class Drafts(mixins.RetrieveModelMixin, Endpoint):
    """An upload that is sent in parts. Only its sender sees it."""

    queryset = Upload.objects.none()
    serializer_class = DraftSerializer
    parser_classes = [MultiPartParser]
    role = Role.CURATOR

    def filter_queryset(self, queryset: Any) -> QuerySet[Any, Any]:
        return Upload.objects.filter(created_by=self.user)

    @extend_schema(request=ParcelSerializer, responses={201: DraftSerializer})
    def create(self, request: Request) -> Response:
        """Starts an upload in parts with its sheet."""
        parcel = parcel_of(read_form(ParcelSerializer, request))
        return self.show(service.start_upload(parcel, user=self.user), status=201)

    @extend_schema(request=ChecksumsSerializer, responses=MissingSerializer)
    @action(detail=True, methods=["post"], parser_classes=[JsonParser])
    def checksums(self, request: Request, pk: str) -> Response:
        """Adds the files that the server already has, and says which are still to be sent."""
        draft = self.get_object()
        checksums = validated(ChecksumsSerializer, request.data)["files"]
        return Response({"missing": service.add_known_files(draft, checksums)})

    @extend_schema(request=PartSerializer, responses=ReceiptSerializer)
    @action(detail=True, methods=["post"])
    def files(self, request: Request, pk: str) -> Response:
        """Sends one part. Parts may be sent side by side, and again."""
        received = service.add_files(self.get_object(), read_form(PartSerializer, request)["files"])
        return Response(ReceiptSerializer({"files": received}).data)

    @extend_schema(request=None, responses={202: BatchDetailSerializer})
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, pk: str) -> Response:
        """Loads the sheet. Submitting again gives the same batch, and retries it if it failed."""
        return accepted_batch(submit_upload(self.get_object()), request)

    def destroy(self, request: Request, pk: str) -> Response:
        """Discards a draft that has not been submitted, with the files that only it has."""
        service.discard_upload(self.get_object())
        return Response(status=204)
