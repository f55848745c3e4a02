"""What all views share: role checks, service errors and htmx. Every view is a `page` or an `action`."""

from collections.abc import Callable
from functools import wraps
from pathlib import PurePosixPath
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.urls import is_valid_path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from atlas.errors import InputError, MarkerlensError
from atlas.models import Role, User
from atlas.storage.picture_cache import derived_file, derived_key

type View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """Past the login middleware, the user is never anonymous."""

    user: User


def page(role: str = Role.VIEWER, *, form: bool = False) -> Callable[[View], View]:
    """A view that is read with GET. With `form`, it also takes its own form by POST."""
    return lambda view: _restricted(view, role, ["GET", "HEAD", *(["POST"] if form else [])])


def action(role: str) -> Callable[[View], View]:
    """A view that changes something. A service's error is shown on the page that the user came from."""

    def decorate(view: View) -> View:
        @wraps(view)
        def reporting_errors(request: Request, **arguments: Any) -> HttpResponseBase:
            if request.method != "POST":
                return _redirect_to_parent(request)
            try:
                return view(request, **arguments)
            except MarkerlensError as error:
                messages.error(request, str(error))
                return go_back(request)

        return _restricted(reporting_errors, role, ["GET", "HEAD", "POST"])

    return decorate


def script_action(role: str) -> Callable[[View], View]:
    """An action that a script calls. A service's error is returned as JSON, for the script to show."""

    def decorate(view: View) -> View:
        @wraps(view)
        def returning_errors(request: Request, **arguments: Any) -> HttpResponseBase:
            try:
                return view(request, **arguments)
            except MarkerlensError as error:
                return JsonResponse({"refusal": str(error)})

        return action(role)(returning_errors)

    return decorate


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def reload_page() -> HttpResponse:
    """Answers htmx by making the browser reload the whole page."""
    return HttpResponse(headers={"HX-Refresh": "true"})


def render_live(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    """Renders the page, or for htmx only the template's partial named `live`."""
    return render(request, f"{template}#live" if is_htmx(request) else template, context)


def go_back(request: Request) -> HttpResponseRedirect:
    return go_to(request, request.headers.get("Referer", ""))


def go_to(request: Request, url: str) -> HttpResponseRedirect:
    """Redirects within this site only."""
    is_local = url.isprintable() and url_has_allowed_host_and_scheme(url, {request.get_host()})
    return HttpResponseRedirect(url if is_local else "/")


def cleaned(form: BaseForm) -> dict[str, Any]:
    """The values of an action's form. Raises InputError if the form is invalid."""
    if not form.is_valid():
        raise InputError(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.cleaned_data


def attempt[Outcome](form: BaseForm, service: Callable[[dict[str, Any]], Outcome]) -> Outcome | None:
    """Calls the service if the form is valid. Its error is added to the form, so that no input is lost."""
    if form.is_valid():
        try:
            return service(form.cleaned_data)
        except MarkerlensError as error:
            form.add_error(None, str(error))
    return None


def cached_plot(draw: Callable[[], str], *sources: object) -> HttpResponse:
    """An SVG plot with links, as a fragment for htmx. `sources` are the cache key."""

    def make() -> dict[str, bytes]:
        # Screen readers skip the links inside an element whose role is `img`.
        return {"plot.html": draw().replace('role="img"', 'role="group"', 1).encode()}

    return HttpResponse(derived_file(derived_key(*sources), "plot.html", make))


def _redirect_to_parent(request: Request) -> HttpResponseRedirect:
    """Answers a GET of an action's URL, which follows a login or a link on the page that it rendered."""
    path = next(filter(is_valid_path, (f"{parent}/" for parent in PurePosixPath(request.path).parents)))
    return HttpResponseRedirect(f"{path}?{request.GET.urlencode()}" if request.GET else path)


def _restricted(view: View, role: str, methods: list[str]) -> View:
    allowed = require_http_methods(methods)(view)

    @wraps(view)
    def checking_role(request: Request, **arguments: Any) -> HttpResponseBase:
        if not request.user.has_role(role):
            raise PermissionDenied(f"This needs the {role} role, and you are a {request.user.role}.")
        return allowed(request, **arguments)

    return checking_role
