"""Whether this process lives, and whether the services that it needs answer."""

import logging
from collections.abc import Callable

from django.core.files.storage import default_storage
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from atlas.models import Blob
from atlas.work.wake import broker_connection
from markerlens.request_log import Handler

CHECKS: dict[str, Callable[[], object]] = {
    "database": lambda: Blob.objects.exists(),
    "broker": lambda: broker_connection().release(),
    "storage": lambda: default_storage.exists("probe"),
}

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
