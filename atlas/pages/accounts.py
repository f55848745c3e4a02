"""Logging in, a user's own password and API tokens, and the admin's list of people."""

from http import HTTPStatus
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth import views as auth_views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.accounts import people
from atlas.errors import InputError, LimitError
from atlas.models import Role, User
from atlas.pages.base import Request, action, attempt, cleaned, page

THROTTLED = "throttled"


def _client_address(request: HttpRequest) -> str:
    """Behind a proxy, the address that it added last: throttling the proxy's own would lock everyone out."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return (forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", ""))[:64]


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "Wrong username or password."}

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        client = (self.cleaned_data["username"], _client_address(self.request))
        try:
            people.admit_login_attempt(*client)
        except LimitError as error:
            raise forms.ValidationError(str(error), THROTTLED) from error
        values = super().clean()
        people.forget_login_attempts(*client)
        return values


class Login(auth_views.LoginView):
    form_class = LoginForm
    template_name = "people/login.html"

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, THROTTLED):
            response.status_code = HTTPStatus.TOO_MANY_REQUESTS
            response["Retry-After"] = 60 * people.LOGIN_WINDOW_MINUTES
        return response


class TokenForm(forms.Form):
    name = forms.CharField(label="Name of a new token", max_length=100)


@page(form=True)
def account(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed.")
        return redirect("account")
    return _account_page(request, form)


@action(Role.VIEWER)
def create_token(request: Request) -> HttpResponse:
    """Renders the page directly, because a redirect would have to store the secret."""
    token, secret = people.issue_token(request.user, **cleaned(TokenForm(request.POST)))
    return _account_page(request, PasswordChangeForm(request.user), new_token=token, secret=secret)


@action(Role.VIEWER)
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    people.revoke_token(token)
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("account")


def _account_page(request: Request, form: PasswordChangeForm, **extra: Any) -> HttpResponse:
    form.fields["old_password"].widget.attrs["autofocus"] = False
    form.fields["new_password1"].help_text = "At least 10 characters, and not a common one."
    form.fields["new_password2"].help_text = ""
    tokens = request.user.tokens.filter(revoked_at=None).order_by("-pk")
    context = {"form": form, "tokens": tokens, "token_form": TokenForm()}
    return render(request, "people/account.html", context | extra)


class PersonForm(forms.Form):
    name = forms.CharField(label="Username", max_length=150)
    role = forms.ChoiceField(choices=Role, initial=Role.CURATOR)


class AccessForm(forms.Form):
    role = forms.ChoiceField(choices=Role, required=False)
    active = forms.NullBooleanField()


@page(Role.ADMIN, form=True)
def people_list(request: Request) -> HttpResponse:
    form = PersonForm(request.POST or None)
    if added := attempt(form, lambda values: people.add_user(**values)):
        return _people_page(request, PersonForm(), person=added[0], secret=added[1])
    return _people_page(request, form)


@action(Role.ADMIN)
def change_access(request: Request, pk: int) -> HttpResponse:
    person, values = get_object_or_404(User, pk=pk), cleaned(AccessForm(request.POST))
    people.change_access(person, role=values["role"] or None, active=values["active"])
    state = f"has the {person.role} role" if person.is_active else "can no longer log in"
    messages.success(request, f"{person} {state}.")
    return redirect("overview" if person == request.user else "people")


@action(Role.ADMIN)
def reset_password(request: Request, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    if person == request.user:
        raise InputError("Change your own password on your account page")
    return _people_page(request, PersonForm(), person=person, secret=people.reset_password(person))


def _people_page(request: Request, form: PersonForm, **extra: Any) -> HttpResponse:
    context = {"form": form, "people": User.objects.order_by("-is_active", "username"), "roles": Role.choices}
    return render(request, "people/people.html", context | extra)
