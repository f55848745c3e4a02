"""Cursor pagination by id: the last page is as fast as the first, and new rows shift nothing."""

from typing import Any

from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from atlas.api.requests import MAX_ID, id_field, validated

PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000


class _Position(serializers.Serializer):
    cursor = id_field(required=False)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=PAGE_SIZE)


class CursorPaging(BasePagination):
    """Oldest first, unless the view has `newest_first`."""

    parameters = {
        "cursor": ("Where the page starts, as given in `next`", MAX_ID),
        "limit": (f"Rows on a page, {PAGE_SIZE} by default", MAX_PAGE_SIZE),
    }

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        position = validated(_Position, request.query_params)
        order, beyond = ("-pk", "pk__lt") if view.newest_first else ("pk", "pk__gt")
        rows = queryset.order_by(order)
        if "cursor" in position:
            rows = rows.filter(**{beyond: position["cursor"]})
        page = list(rows[: position["limit"] + 1])
        self.next = None
        if len(page) > position["limit"]:
            page.pop()
            self.next = replace_query_param(request.build_absolute_uri(), "cursor", page[-1].pk)
        return page

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next": self.next, "results": data})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        address = {"type": "string", "nullable": True, "description": "The next page; null on the last"}
        properties = {"next": address, "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "in": "query",
                "description": description,
                "schema": {"type": "integer", "minimum": 1, "maximum": most},
            }
            for name, (description, most) in self.parameters.items()
        ]
