"""The forms that carry a sheet and its files."""

from typing import Any

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.exceptions import UnsupportedMediaType, ValidationError
from rest_framework.request import Request

from atlas.api.requests import Body, refuse_repeats, text_field, validated
from atlas.files.sheets import SHEET_DEFAULTS
from atlas.files.uploads.incoming import incoming
from atlas.files.uploads.limits import MAX_PATH_LENGTH
from atlas.files.uploads.manifest import Parcel, open_parcel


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
    parts: list[tuple[str, Any]] = [
        *request.query_params.lists(),
        *request.POST.lists(),
        *request.FILES.lists(),
    ]
    for name, values in parts:
        is_file = name != "sheet" and name in request.FILES
        # A form that was left empty sends an empty text in place of a file.
        form.setlistdefault("files" if is_file else name).extend(value for value in values if value != "")
    refuse_repeats(form, lists=("files", "paths"))
    return validated(body, form)


def parcel_of(form: dict[str, Any]) -> Parcel:
    sheet = incoming(form["sheet"], path=form.get("sheet_path", "")) if "sheet" in form else None
    defaults = {column: form.get(column, "") for column in SHEET_DEFAULTS}
    return open_parcel(form["files"], sheet=sheet, defaults=defaults)
