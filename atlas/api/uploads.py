"""Uploads: in one request, or in parts through a draft."""

from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.exceptions import UnsupportedMediaType, ValidationError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.batches import BatchDetailSerializer, RowSerializer, accepted_batch
from atlas.api.requests import Body, JsonParser, counts_field, refuse_repeats, text_field, validated
from atlas.api.views import Endpoint
from atlas.errors import InputError, LimitError
from atlas.files.sheets import SHEET_DEFAULTS
from atlas.files.uploads.incoming import incoming
from atlas.files.uploads.limits import MAX_PATH_LENGTH, MAX_REQUEST_FILES
from atlas.files.uploads.manifest import Manifest, read_manifest
from atlas.ingest.uploads import service
from atlas.models import Role, Upload, UploadFile


class PartSerializer(Body):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="Images, masks or ZIPs of them",
    )
    paths = serializers.ListField(
        child=serializers.CharField(max_length=MAX_PATH_LENGTH, trim_whitespace=False),
        required=False,
        help_text="One for each of the files, in order: its name with its folders",
    )

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        files, paths = data.get("files", []), data.pop("paths", [])
        if paths and len(paths) != len(files):
            raise ValidationError({"paths": f"There are {len(paths)} paths for {len(files)} files"})
        paths = paths or [""] * len(files)
        return data | {"files": [incoming(file, path=path) for file, path in zip(files, paths, strict=True)]}


class ParcelSerializer(PartSerializer):
    sheet = serializers.FileField(
        required=False, help_text="CSV, TSV or XLSX. It may instead be among the files, or in their ZIP"
    )
    sheet_path = text_field(MAX_PATH_LENGTH, help_text="The sheet's name with its folders")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {
            column: text_field(help_text=f"The {column} of rows that name none") for column in SHEET_DEFAULTS
        }


class WholeUploadSerializer(ParcelSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Check every row, and store nothing")
    names = serializers.CharField(
        required=False,
        allow_blank=True,
        help_text="For a dry run with no pixels: the paths of the files to come, one to a line",
    )


def read_form(body: type[PartSerializer], request: Request) -> dict[str, Any]:
    """Any file but the sheet is one of the `files`, whatever its part is called."""
    if request.content_type and not request.content_type.startswith("multipart/form-data"):
        raise UnsupportedMediaType(request.content_type)
    form = QueryDict(mutable=True)
    sources: tuple[Any, ...] = (request.query_params, request.POST, request.FILES)
    for name, values in (part for source in sources for part in source.lists()):
        is_file = name != "sheet" and name in request.FILES
        # A form that was left empty sends an empty text in place of a file.
        form.setlistdefault("files" if is_file else name).extend(value for value in values if value != "")
    refuse_repeats(form, lists=("files", "paths"))
    return validated(body, form)


def manifest_of(form: dict[str, Any]) -> Manifest:
    sheet = incoming(form["sheet"], path=form.get("sheet_path", "")) if "sheet" in form else None
    defaults = {column: form.get(column, "") for column in SHEET_DEFAULTS}
    return read_manifest(form["files"], sheet=sheet, defaults=defaults)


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
        manifest = manifest_of(form)
        if form["dry_run"]:
            checked = service.check_upload(manifest, names=filter(None, form.get("names", "").splitlines()))
            return Response(DryRunSerializer(checked).data)
        if not manifest.files:
            raise InputError(
                "The upload has no images: add them as `files`, or set `dry_run` to check the sheet"
            )
        upload = service.start_upload(manifest, user=self.user)
        return accepted_batch(service.submit_upload(upload), request)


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
        manifest = manifest_of(read_form(ParcelSerializer, request))
        return self.show(service.start_upload(manifest, user=self.user), status=201)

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
        return accepted_batch(service.submit_upload(self.get_object()), request)

    def destroy(self, request: Request, pk: str) -> Response:
        """Discards a draft that has not been submitted, with the files that only it has."""
        service.discard_upload(self.get_object())
        return Response(status=204)
