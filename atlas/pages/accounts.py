"""Logging in, and a user's own password and API tokens."""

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

from atlas.accounts import logins, people
from atlas.errors import LimitError
from atlas.models import Role
from atlas.pages.access import Request, action, cleaned, page

THROTTLED = "throttled"


def _address(request: HttpRequest) -> str:
    """Behind a proxy, the address that it added last. Otherwise one guesser would lock everyone out."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return (forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", ""))[:64]


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "Wrong username or password."}

    def clean(self) -> dict[str, Any]:
        if self.errors or self.request is None:
            return self.cleaned_data
        who = (self.cleaned_data["username"], _address(self.request))
        try:
            logins.admit_attempt(*who)
        except LimitError as error:
            raise forms.ValidationError(str(error), THROTTLED) from error
        values = super().clean()
        logins.forget_attempts(*who)
        return values


class Login(auth_views.LoginView):
    form_class = LoginForm
    template_name = "people/login.html"

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, THROTTLED):
            response.status_code = HTTPStatus.TOO_MANY_REQUESTS
            response["Retry-After"] = 60 * logins.WINDOW_MINUTES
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
    """Answers with the page itself, since a redirect would have to store the secret on the way."""
    token, secret = people.issue_token(request.user, **cleaned(TokenForm(request.POST)))
    return _account_page(request, PasswordChangeForm(request.user), new_token=token, secret=secret)


@action(Role.VIEWER)
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    people.revoke_token(token)
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("account")


def _account_page(request: Request, form: PasswordChangeForm, **more: Any) -> HttpResponse:
    form.fields["old_password"].widget.attrs["autofocus"] = False
    form.fields["new_password1"].help_text = "At least 10 characters, and not a common one."
    form.fields["new_password2"].help_text = ""
    tokens = request.user.tokens.filter(revoked_at=None).order_by("-pk")
    return render(
        request, "people/account.html", {"form": form, "tokens": tokens, "token_form": TokenForm(), **more}
    )
