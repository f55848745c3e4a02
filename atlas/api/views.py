"""What the API's views share."""

from typing import Any, cast

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from atlas.api.paging import CursorPaging
from atlas.api.requests import refuse_oversized, refuse_repeats, refuse_unknown
from atlas.models import Blob, User


class Endpoint(viewsets.GenericViewSet):
    """`role` and `query` (the parameters beside a list's filters) may be set for one action."""

    role: str | None = None
    query: tuple[str, ...] = ()
    newest_first = False
    lookup_value_regex = "[0-9]{1,18}"

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        refuse_oversized(request)
        known = list(self.query)
        if self.action == "list":
            filters = getattr(self, "filterset_class", None)
            known += [*(filters.base_filters if filters else ()), *CursorPaging.parameters]
        if self.action:
            refuse_unknown(request.query_params, known=known)
            refuse_repeats(request.query_params)

    def show(self, row: Any, *, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status=status)


class Readable(mixins.ListModelMixin, mixins.RetrieveModelMixin, Endpoint):
    pass


def to_poll(shown: serializers.Serializer) -> Response:
    """A 202 that points at the job or batch to poll."""
    # DRF's links are a subclass of str, which a WSGI server may refuse as a header.
    return Response(shown.data, status=202, headers={"Location": str(shown.data["url"])})


def download(blob: Blob, *, name: str) -> FileResponse:
    """As an attachment, so that no stored file is shown as one of the site's own pages."""
    return FileResponse(blob.open(), as_attachment=True, filename=name.replace("/", "_").replace("\\", "_"))


def file_of(media_type: str) -> dict[tuple[int, str], OpenApiResponse]:
    """The `responses` of an operation that sends a file."""
    return {(200, media_type): OpenApiResponse(OpenApiTypes.BINARY, "The file")}
