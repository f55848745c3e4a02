"""An admin's list of accounts."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from atlas.accounts import people
from atlas.errors import InputError
from atlas.models import Role, User
from atlas.pages.access import Request, action, attempt, cleaned, page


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


def _people_page(request: Request, form: PersonForm, **more: Any) -> HttpResponse:
    everyone = User.objects.order_by("-is_active", "username")
    return render(
        request, "people/people.html", {"form": form, "people": everyone, "roles": Role.choices, **more}
    )
