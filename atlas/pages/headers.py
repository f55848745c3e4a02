"""What every page tells the browser."""

from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers

POLICY_HEADER = "Content-Security-Policy"
# OpenSeadragon adds one fixed style rule, and decodes images in a worker that it makes itself.
_VIEWER_STYLE = "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"
POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {_VIEWER_STYLE}; img-src 'self' blob:; "
    "connect-src 'self'; worker-src blob:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

Handler = Callable[[HttpRequest], HttpResponse]


def page_headers(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.headers.get("HX-Request") and response.status_code == HTTPStatus.FOUND:
            # Else htmx would put the next page, such as the login, inside the present one.
            response = HttpResponse(headers={"HX-Refresh": "true"})
        response.headers.setdefault(POLICY_HEADER, POLICY)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        return response

    return middleware
