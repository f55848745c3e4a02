"""Liveness and readiness checks, for the probes, the `health` command and a starting worker."""

import logging
from collections.abc import Callable
from contextlib import suppress

from django.core.files.storage import default_storage
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from atlas.errors import MarkerlensError
from atlas.models import Blob
from atlas.pages.middleware import Handler
from atlas.work.queues import broker_connection

CHECKS: dict[str, Callable[[], object]] = {
    "database": lambda: Blob.objects.exists(),
    "broker": lambda: broker_connection().release(),
    "storage": lambda: default_storage.exists("probe"),
}
SAMPLED_FILES = 20

logger = logging.getLogger(__name__)


def check_services() -> dict[str, bool]:
    """The cause of a failure goes to the log, since the probes need no login."""
    answers = dict.fromkeys(CHECKS, True)
    for service, check in CHECKS.items():
        try:
            check()
        except Exception as error:
            logger.warning("The %s does not answer: %s", service, error)
            answers[service] = False
    return answers


def require_shared_storage() -> None:
    """A worker that sees the database but not its files would fail every image in the backlog."""
    # Any machine writes the built-in model to whichever storage it has.
    blobs = Blob.objects.exclude(extension="onnx")[:SAMPLED_FILES]
    with suppress(OSError):  # The worker retries until an outage ends.
        if blobs and not any(default_storage.exists(blob.storage_name) for blob in blobs):
            raise MarkerlensError(
                "The database's files are not here. Give this machine the same storage as the others "
                "(MARKERLENS_S3_BUCKET or MARKERLENS_HOME), or run `markerlens verify`"
            )


def answer_probes(get_response: Handler) -> Handler:
    """A middleware, because probes come without a login, a host name or HTTPS."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path.rstrip("/") == "/healthz":
            return JsonResponse({"alive": True})
        if request.path.rstrip("/") == "/readyz":
            answers = check_services()
            return JsonResponse(answers, status=200 if all(answers.values()) else 503)
        return get_response(request)

    return middleware
