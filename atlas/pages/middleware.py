"""What every request and page shares: the log line, the headers, and the context of templates."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from atlas.models import Cohort
from imaging.versions import RELEASE

type Handler = Callable[[HttpRequest], HttpResponseBase]

logger = logging.getLogger("markerlens.requests")


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.monotonic()
        response = get_response(request)
        facts = {"method": request.method, "path": request.path, "status": response.status_code}
        logger.info("Answered", extra=facts | {"seconds": round(time.monotonic() - started, 3)})
        return response

    return middleware


POLICY_HEADER = "Content-Security-Policy"
# OpenSeadragon adds one fixed style rule, and decodes images in a worker that it makes itself.
_VIEWER_STYLE = "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"
POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {_VIEWER_STYLE}; img-src 'self' blob:; "
    "connect-src 'self'; worker-src blob:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def page_headers(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if request.headers.get("HX-Request") and response.status_code == HTTPStatus.FOUND:
            # Else htmx would put the next page, such as the login, inside the present one.
            response = HttpResponse(headers={"HX-Refresh": "true"})
        response.headers.setdefault(POLICY_HEADER, POLICY)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response

    return middleware


# Each section's route and title, and the first parts of the paths that belong to it.
SECTIONS = (
    ("overview", "Overview", ("", "work", "jobs")),
    ("proteins", "Proteins", ("proteins", "cores", "fields")),
    ("review", "Review", ("review",)),
    ("screens", "Screens", ("screens", "runs")),
    ("data", "Data", ("data",)),
    ("classifiers", "Classifiers", ("classifiers",)),
)


def installation(request: HttpRequest) -> dict[str, Any]:
    here = "review" if "queue" in request.GET else request.path_info.split("/")[1]
    return {
        "version": RELEASE,
        "sections": [(route, title, here in paths) for route, title, paths in SECTIONS],
        "simulated_cohorts": Cohort.objects.filter(simulated=True).order_by("name"),
    }


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render(request, "stale_form.html", status=HTTPStatus.FORBIDDEN)
