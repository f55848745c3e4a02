"""Reads a request: its token, its role, and its parameters, of which a misspelt one is an error."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.conf import settings
from django.http import QueryDict
from rest_framework import serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, ParseError, PermissionDenied, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from atlas.accounts.people import find_token
from atlas.catalog.tissues import did_you_mean
from atlas.errors import LimitError
from atlas.files.uploads.limits import MAX_REQUEST_BYTES, size_text
from atlas.models import ApiToken, Role, User

MAX_ID = 2**63 - 1


class AnyAccept(DefaultContentNegotiation):
    """Each route has one format, so `Accept` chooses nothing."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class JsonParser(JSONParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return super().parse(stream, media_type, parser_context)
        except RecursionError as error:
            raise ParseError("The JSON is nested too deeply") from error


class Body(serializers.Serializer):
    """A request's body, which holds nothing but its fields."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            refuse_unknown(data, known=self.fields)
        return super().to_internal_value(data)


def id_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_ID, **options)


def text_field(max_length: int = 100, **options: Any) -> serializers.CharField:
    """Text that may be empty or left out."""
    return serializers.CharField(max_length=max_length, required=False, allow_blank=True, **options)


def names_field(most: int, **options: Any) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=254), max_length=most, required=False, **options
    )


def counts_field(**options: Any) -> serializers.DictField:
    return serializers.DictField(child=serializers.IntegerField(), **options)


def validated(body: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    serializer = body(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def refuse_unknown(names: Iterable[str], *, known: Collection[str]) -> None:
    options = f"Known: {', '.join(known)}" if known else "This takes none"
    for name in names:
        if name not in known:
            hint = did_you_mean(name[:100], tuple(known))
            raise ValidationError({name[:100]: f"Unknown parameter{hint}. {options}"})


def refuse_repeats(parameters: QueryDict, *, lists: Collection[str] = ()) -> None:
    for name, values in parameters.lists():
        if name not in lists and any(value != values[0] for value in values):
            raise ValidationError({name[:100]: "It takes one value, and was given several"})


def refuse_oversized(request: Request) -> None:
    """By its stated length, before any of it is read."""
    has_files = request.content_type.startswith("multipart/")
    limit = MAX_REQUEST_BYTES if has_files else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    length = request.headers.get("Content-Length", "")
    if length.isdecimal() and int(length) > limit:
        raise LimitError(f"The request is larger than the limit of {size_text(limit)}: send it in parts")


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        token = find_token(secret.strip())
        if token is None:
            raise AuthenticationFailed("The token is unknown or revoked")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def role_needed(view: Any, method: str) -> str:
    """Viewers read and curators write, unless the view names a `role`."""
    return getattr(view, "role", None) or (Role.VIEWER if method in SAFE_METHODS else Role.CURATOR)


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.user, User):
            return False
        role = role_needed(view, request.method or "")
        if not request.user.has_role(role):
            raise PermissionDenied(f"This needs the {role} role, and yours is {request.user.role}")
        return True
