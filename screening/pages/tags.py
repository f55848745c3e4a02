"""Filters and tags for the templates of screens and runs."""

from django import template
from django.utils.html import format_html

from screening.models import ScreenRun
from screening.report import formats

register = template.Library()


def _number(value: float | str | None) -> float:
    return float("nan" if value is None or value == "" else value)


@register.filter
def probability(value: float | str | None) -> str:
    return formats.probability(_number(value))


@register.filter
def signed(value: float | str | None) -> str:
    return formats.signed(_number(value))


@register.filter
def call_badge(call: str) -> str:
    return format_html('<span class="badge {}">{}</span>', call, formats.CALL_WORDS[call])


@register.filter
def call_counts(run: ScreenRun) -> list[tuple[str, str, int]]:
    return [(call, title, run.calls.get(call, 0)) for call, title in formats.CALL_WORDS.items()]
