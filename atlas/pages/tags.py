"""Filters and tags for the pages' templates."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.template.defaulttags import querystring
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from atlas.ingest.batches import batch_state
from atlas.models import AnyImage, Cohort, Job
from atlas.pages.images import image_url
from atlas.pages.work import may_retry
from atlas.review.teaching import thresholds_text

_SPELLINGS = {
    "er": "ER",
    "golgi": "Golgi",
    "golgi apparatus": "Golgi apparatus",
    "both": "cytoplasmic and nuclear",
}
_JOB_TITLES = {
    "activate": "Activating a classifier",
    "catch_up": "Bringing results up to date",
    "screen": "Running a screen",
    "sync": "Fetching from the Atlas",
    "tick": "Checking a screen for changes",
    "train": "Training a classifier",
    "upkeep": "Freeing storage",
    "upload": "Loading an upload",
}

register = template.Library()
register.filter(batch_state)
register.filter(may_retry)
register.filter(thresholds_text)


@register.filter
def words(terms: str | Iterable[str] | None) -> str:
    """Terms of the vocabulary, alone, in a list or joined by semicolons, as readable text."""
    listed = terms.split(";") if isinstance(terms, str) else terms or ()
    return ", ".join(_SPELLINGS.get(term, term.replace("_", " ")) for term in listed if term)


@register.filter
def thousands(count: int | str | None) -> str:
    return f"{count:,}" if isinstance(count, int) else ""


@register.filter(expects_localtime=True)
def when(moment: datetime) -> str:
    exact, short = f"{moment:%Y-%m-%d %H:%M:%S %Z}", f"{moment.day} {moment:%b %Y, %H:%M}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, short)


@register.filter
def percent(share: float | str | None) -> str:
    return "" if share is None or share == "" else f"{float(share):.0%}"


@register.filter
def css_colour(rgb: Iterable[int]) -> str:
    return f"#{bytes(rgb).hex()}"


@register.filter
def simulated_badge(is_simulated: bool) -> str:
    return mark_safe(' <span class="badge simulated">Simulated</span>') if is_simulated else ""


@register.filter
def cohort_name(cohort: Cohort) -> str:
    return format_html("{}{}", cohort.name, simulated_badge(cohort.simulated))


@register.filter
def image_link(image: AnyImage) -> str:
    return format_html('<a href="{}">{}</a>', image_url(image), image.name)


@register.filter
def job_title(job: Job) -> str:
    return _JOB_TITLES.get(job.kind, words(job.kind).capitalize())


@register.filter
def level_chip(level: str) -> str:
    return format_html('<span class="level" data-level="{}">{}</span>', level, words(level)) if level else ""


@register.inclusion_tag("images/partials.html#bars")
def probability_bars(
    probabilities: dict[str, float], classes: Iterable[str], called: Any = ""
) -> dict[str, Any]:
    """In the order of `classes`. Those in `called`, a list or a label, stand out."""
    chosen = called.split(";") if isinstance(called, str) else called
    return {
        "rows": [(name, probabilities[name], name in chosen) for name in classes if name in probabilities]
    }


@register.inclusion_tag("lists.html#sort_heading", takes_context=True)
def sort_heading(context: template.RequestContext, key: str, label: str, style: str = "") -> dict[str, Any]:
    """A column heading that sorts by `key`, or reverses that order. The view provides `sort`."""
    direction = {key: "ascending", f"-{key}": "descending"}.get(context["sort"])
    sort = f"-{key}" if direction == "ascending" else key
    return {"label": label, "style": style, "sort": sort, "direction": direction}


@register.simple_tag(takes_context=True)
def page_link(context: template.RequestContext, number: int, key: str = "") -> str:
    """Django's `querystring` tag, for a parameter whose name is a variable: the `key` of `page_of`."""
    changes: dict[str, Any] = {key or "page": number}
    return querystring(context, **changes)


@register.filter
def state_name(state: str) -> str:
    return {"ok": "Done", "pending": "Queued"}.get(state, state.capitalize())


@register.filter
def zipped(first: Iterable[Any], second: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(first, second, strict=True)
