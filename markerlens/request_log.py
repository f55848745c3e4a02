import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]

logger = logging.getLogger("markerlens.requests")


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.monotonic()
        response = get_response(request)
        facts = {"method": request.method, "path": request.path, "status": response.status_code}
        logger.info("Answered", extra=facts | {"seconds": round(time.monotonic() - started, 3)})
        return response

    return middleware
