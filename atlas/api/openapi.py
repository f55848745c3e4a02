"""What every operation's description shares: its role, its errors and its token.

This cannot join `requests` or `views`: DRF imports it, by its name in the settings, while they are loading.
"""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from atlas.api.errors import ErrorSerializer
from atlas.api.requests import TokenAuthentication, role_needed


class Schema(AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        return f"{super().get_description()}\n\nRole: {role_needed(self.view, self.method)}.".strip()

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            for status, meaning in (("4XX", "The request is refused"), ("503", "The server has an outage")):
                content = {"application/json": {"schema": error}}
                operation["responses"][status] = {"description": meaning, "content": content}
        return operation


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
