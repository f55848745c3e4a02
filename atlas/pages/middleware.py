"""Middleware for all requests, and the context of all templates."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import add_never_cache_headers

from atlas.models import Cohort
from atlas.pages.base import is_htmx, reload_page
from imaging.versions import RELEASE

type Handler = Callable[[HttpRequest], HttpResponseBase]

# Each section's route and title, and the first segments of the paths that belong to it.
SECTIONS = (
    ("overview", "Overview", ("", "work", "jobs")),
    ("proteins", "Proteins", ("proteins", "cores", "fields")),
    ("review", "Review", ("review",)),
    ("screens", "Screens", ("screens", "runs")),
    ("data", "Data", ("data", "cohorts")),
    ("classifiers", "Classifiers", ("classifiers",)),
)

logger = logging.getLogger("markerlens.requests")


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.monotonic()
        response = get_response(request)
        extra = {"method": request.method, "path": request.path, "status": response.status_code}
        logger.info("Answered", extra=extra | {"seconds": round(time.monotonic() - started, 3)})
        return response

    return middleware


def finish_responses(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if is_htmx(request) and response.status_code == HTTPStatus.FOUND:
            response = reload_page()  # Or htmx would put the next page, such as the login, inside this one.
        if "Cache-Control" not in response:
            add_never_cache_headers(response)  # Pages are private, and share a URL with their htmx partial.
        return response

    return middleware


def site_context(request: HttpRequest) -> dict[str, Any]:
    current = "review" if "queue" in request.GET else request.path_info.split("/")[1]
    return {
        "version": RELEASE,
        "sections": [(route, title, current in paths) for route, title, paths in SECTIONS],
        "simulated_cohorts": Cohort.objects.filter(simulated=True).order_by("name"),
    }
