"""Who may use a view, and what becomes of a service's refusal. Every view has one of these decorators."""

from collections.abc import Callable
from functools import wraps
from pathlib import PurePosixPath
from typing import Any, TypeVar

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from atlas.errors import InputError, MarkerlensError
from atlas.models import Role, User

View = Callable[..., HttpResponseBase]
Outcome = TypeVar("Outcome")


class Request(HttpRequest):
    """Past the login middleware, the user is never anonymous."""

    user: User


def page(role: str = Role.VIEWER, *, form: bool = False) -> Callable[[View], View]:
    """A view that is read with GET. With `form`, it also takes its own form by POST."""
    return lambda view: _guarded(view, role, ["GET", "HEAD", *(["POST"] if form else [])])


def action(role: str) -> Callable[[View], View]:
    """A view that changes something. If a service refuses, the user reads why on the page they came from."""

    def decorate(view: View) -> View:
        @wraps(view)
        def explaining(request: Request, **arguments: Any) -> HttpResponseBase:
            if request.method != "POST":
                return _page_above(request)
            try:
                return view(request, **arguments)
            except MarkerlensError as error:
                messages.error(request, str(error))
                return go_back(request)

        return _guarded(explaining, role, ["GET", "HEAD", "POST"])

    return decorate


def go_back(request: Request) -> HttpResponseRedirect:
    return go_to(request, request.headers.get("Referer", ""))


def go_to(request: Request, address: str) -> HttpResponseRedirect:
    """Redirects within this site only."""
    is_ours = address.isprintable() and url_has_allowed_host_and_scheme(address, {request.get_host()})
    return HttpResponseRedirect(address if is_ours else "/")


def cleaned(form: BaseForm) -> dict[str, Any]:
    """The values of an action's form. Raises InputError if any is wrong."""
    if not form.is_valid():
        raise InputError(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.cleaned_data


def attempt[Outcome](form: BaseForm, service: Callable[[dict[str, Any]], Outcome]) -> Outcome | None:
    """What the service makes of a valid form. Its refusal joins the form's errors, so no typing is lost."""
    if form.is_valid():
        try:
            return service(form.cleaned_data)
        except MarkerlensError as error:
            form.add_error(None, str(error))
    return None


def _page_above(request: Request) -> HttpResponseRedirect:
    """A browser asks for an action's address after a login, or from a page that the action answered with."""
    path = next(filter(is_valid_path, (f"{above}/" for above in PurePosixPath(request.path).parents)))
    return HttpResponseRedirect(f"{path}?{request.GET.urlencode()}" if request.GET else path)


def _guarded(view: View, role: str, methods: list[str]) -> View:
    allowed = require_http_methods(methods)(view)

    @wraps(view)
    def guard(request: Request, **arguments: Any) -> HttpResponseBase:
        if not request.user.has_role(role):
            raise PermissionDenied(f"This needs the {role} role, and you are a {request.user.role}.")
        return allowed(request, **arguments)

    return guard
