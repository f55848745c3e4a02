"""The one error format, and the status of each kind of failure."""

import logging
import math
from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django_errors
from django.http import Http404, UnreadablePostError
from rest_framework import exceptions, serializers
from rest_framework.response import Response

from atlas.errors import AtlasUnavailableError, ConflictError, LimitError, MarkerlensError
from atlas.files.uploads.limits import MAX_REQUEST_FILES
from atlas.work.attempts import is_outage
from imaging.errors import ImageError

CODES = {
    400: "invalid",
    401: "not_authenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "over_limit",
    415: "unsupported_media_type",
    500: "server_error",
    503: "unavailable",
}
RETRY_SECONDS = 5
_TOO_MUCH = (django_errors.TooManyFilesSent, django_errors.TooManyFieldsSent, django_errors.RequestDataTooBig)

logger = logging.getLogger(__name__)


class FailureSerializer(serializers.Serializer):
    code = serializers.ChoiceField(list(CODES.values()))
    message = serializers.CharField()
    details = serializers.DictField(child=serializers.CharField(), help_text="What is wrong, by parameter")


class ErrorSerializer(serializers.Serializer):
    error = FailureSerializer()


def error_response(error: Exception, context: dict[str, Any]) -> Response:
    details = dict(_details(error.detail)) if isinstance(error, exceptions.ValidationError) else {}
    status, message = _describe(error)
    message = "; ".join(f"{name}: {problem}" for name, problem in details.items()) or message
    # A message may quote input that is not valid Unicode.
    failure = {
        "code": CODES.get(status, CODES[400]),
        "message": _printable(message),
        "details": {_printable(name): _printable(problem) for name, problem in details.items()},
    }
    wait = math.ceil(error.seconds) if isinstance(error, AtlasUnavailableError) else 0
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(wait or RETRY_SECONDS)}}
    return Response({"error": failure}, status=status, headers=headers.get(status))


def _describe(error: Exception) -> tuple[int, str]:
    match error:
        case LimitError():
            return 413, str(error)
        case ConflictError():
            return 409, str(error)
        case AtlasUnavailableError():
            return 503, str(error)
        case MarkerlensError() | ImageError() | django_errors.SuspiciousMultipartForm():
            return 400, str(error)
        case exceptions.NotAuthenticated():
            return 401, "Send a token as `Authorization: Bearer TOKEN`, or log in"
        case exceptions.APIException():
            return error.status_code, str(error.detail)
        case Http404():
            return 404, str(error) or "There is no such thing"
        case UnreadablePostError():
            return 400, "The request was cut off"
    if isinstance(error, _TOO_MUCH):
        return 413, f"One request takes at most {MAX_REQUEST_FILES:,} files: send a ZIP, or send it in parts"
    if is_outage(error):
        logger.warning("A request met an outage: %s", error)
        part = "disk" if isinstance(error, OSError) else "database"
        return 503, f"The server's {part} cannot be used just now: try again"
    logger.error("A request failed", exc_info=error)
    return 500, "The server failed. Its log has the cause"


def _details(detail: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _details(inner, name if key == "non_field_errors" else f"{name}.{key}".lstrip("."))
    else:
        yield name or "body", " ".join(map(str, detail)) if isinstance(detail, list) else str(detail)


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
