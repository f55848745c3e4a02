"""Emails a screen's recipients the calls that have changed since the last email."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import MailerDoesNotExist, send_mail
from django.urls import reverse

from atlas.errors import MarkerlensError
from screening.models import Result, Screen, ScreenRun
from screening.report.formats import counted
from screening.runs.comparison import CallChange, changed_calls, with_causes

LISTED_CHANGES = 100
HEADINGS = {"new": "New candidates", "lost": "No longer candidates", "changed": "Other changes"}


class MailError(MarkerlensError):
    """The email was not sent. The next one includes its changes."""


def mail_changed_calls(screen: Screen) -> list[str]:
    """Returns the addresses written to. A first run has no earlier one to compare with, and sends nothing."""
    screen.refresh_from_db(fields=["emails", "notified_run"])
    runs = screen.runs.finished().order_by("pk")
    before, after = screen.notified_run or runs.first(), runs.last()
    if not screen.emails or before is None or after is None:
        return []
    changes = changed_calls(before, after)
    if changes:
        subject = " ".join(f"Markerlens: {counted(len(changes), 'call')} changed in {screen.name}".split())
        _send(subject, _body(changes, before, after), screen.emails)
    Screen.objects.filter(pk=screen.pk).update(notified_run=after)
    return screen.emails if changes else []


def _send(subject: str, body: str, addresses: list[str]) -> None:
    try:
        send_mail(subject, body, None, addresses)
    except MailerDoesNotExist as error:
        raise MailError("No email was sent: MARKERLENS_EMAIL_HOST names no mail server") from error
    except (OSError, ValueError) as error:
        host = settings.MAILERS["default"]["OPTIONS"]["host"]
        raise MailError(f"The email could not be sent through {host}: {error}") from error


def _body(changes: Sequence[CallChange], before: ScreenRun, after: ScreenRun) -> str:
    lines = [after.screen.name, f"Run {after.pk} of {after.created_at:%Y-%m-%d}, against run {before.pk}."]
    if after.question["simulated"]:
        lines.append("The data are simulated.")
    old, new = (", ".join(run.provenance["atlas_releases"]) for run in (before, after))
    if old and old != new:
        lines.append(f"The Atlas data went from release {old} to {new}.")
    if before.scorer_in_words != after.scorer_in_words:
        lines.append(f"The scores went from the {before.scorer_in_words} to the {after.scorer_in_words}.")
    listed = with_causes(changes[:LISTED_CHANGES], before, after)
    for kind, heading in HEADINGS.items():
        if of_kind := [change for change in listed if change.kind == kind]:
            lines += ["", heading, *map(_line, of_kind)]
    if len(changes) > LISTED_CHANGES:
        lines += ["", f"... and {len(changes) - LISTED_CHANGES:,} more."]
    if settings.DASHBOARD_URL:
        more = f"{settings.DASHBOARD_URL}{reverse('compare', args=[after.pk])}?with={before.pk}"
    else:
        more = f"markerlens compare {before.pk} {after.pk}"
    return "\n".join([*lines, "", f"All differences: {more}", ""])


def _line(change: CallChange) -> str:
    before, after = (
        Result.Call(call).label.lower() if call else "not screened" for call in (change.before, change.after)
    )
    return f"  {change.name}: {before} -> {after}. Cause: {', '.join(change.causes)}"
