"""What lists share: filters from the query string, sorting and pagination."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import F, OrderBy
from django.http import HttpRequest

PAGE_ROWS = 50


class Filters(forms.Form):
    """A URL may be outdated or mistyped, so an invalid value counts as missing."""

    def chosen(self) -> dict[str, Any]:
        self.is_valid()
        return {name: self.cleaned_data.get(name) for name in self.fields}


def optional_choice(label: str, everything: str, choices: Iterable[tuple[Any, str]]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", everything), *choices], required=False)


def add_choices(form: forms.Form, name: str, choices: Iterable[tuple[Any, str]]) -> None:
    field: Any = form.fields[name]
    field.choices = [*field.choices, *choices]


def search_field(hint: str) -> forms.CharField:
    widget = forms.SearchInput({"placeholder": hint, "autocomplete": "off"})
    return forms.CharField(label="Search", required=False, widget=widget)


def sort_field(keys: Iterable[str]) -> forms.ChoiceField:
    choices = [(sign + key, key) for key in keys for sign in ("", "-")]
    return forms.ChoiceField(choices=choices, required=False, widget=forms.HiddenInput)


def page_of(request: HttpRequest, rows: Any, *, size: int = PAGE_ROWS, key: str = "page") -> Page:
    """A page with several lists gives each its own `key`."""
    return Paginator(rows, size).get_page(request.GET.get(key))


def whole_number(text: str | None) -> int | None:
    try:
        return forms.IntegerField(required=False).clean(text)
    except forms.ValidationError:
        return None


def ordered_by(column: str, sort: str) -> OrderBy:
    """The direction is the sign of `sort`. Rows without a value come last either way."""
    return OrderBy(F(column), descending=sort.startswith("-"), nulls_last=True)
