"""The API's index, its browsable description, and addresses that match no route."""

from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.urls import resolve
from django.utils.csp import CSP
from django.utils.decorators import method_decorator
from django.views.decorators.csp import csp_override
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularSwaggerSplitView
from rest_framework.exceptions import NotAuthenticated
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.views import APIView

from atlas.models import Role
from imaging.versions import RELEASE


class Index(APIView):
    schema = None

    def get(self, request: Request) -> Response:
        links = {name: reverse(f"api:{name}", request=request) for name in ("docs", "schema")}
        return Response({"version": RELEASE, **links})


# Swagger UI styles its elements inline, and holds its icons as data.
DOCS_POLICY: dict[str, Any] = settings.SECURE_CSP | {
    "style-src": [CSP.SELF, CSP.UNSAFE_INLINE],
    "img-src": [CSP.SELF, "data:"],
}


@method_decorator(csp_override(DOCS_POLICY), name="dispatch")
class Docs(SpectacularSwaggerSplitView):
    url_name = "api:schema"

    def handle_exception(self, error: Exception) -> Any:
        if isinstance(error, NotAuthenticated) and "text/html" in self.request.headers.get("Accept", ""):
            return redirect_to_login(self.request.get_full_path())
        self.request.accepted_renderer = JSONRenderer()
        self.request.accepted_media_type = JSONRenderer.media_type
        return super().handle_exception(error)


class _Unknown(APIView):
    role = Role.VIEWER

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise Http404(f"There is no route {request.path}. /api/v1/docs/ lists them")


@csrf_exempt
@login_not_required
def unmatched(request: HttpRequest) -> HttpResponseBase:
    """Serves an address that only lacks its last slash: a redirect would lose an upload."""
    match = resolve(f"{request.path_info}/")
    if match.func is unmatched:
        return _Unknown.as_view()(request)
    return match.func(request, *match.args, **match.kwargs)
