"""Sets a screen's schedule, and queues the jobs that are due: its ticks, and the daily upkeep."""

from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models.functions import Now

from atlas.errors import InputError, LimitError
from atlas.models import Job, Priority, User
from atlas.work.queues import queue_job
from screening.models import Screen

DAY = 24 * 60
MAX_MINUTES = 366 * DAY
MAX_EMAILS = 50


@transaction.atomic
def set_schedule(screen: Screen, *, every_minutes: int | None, emails: Sequence[str] = ()) -> None:
    """Sets a saved screen's interval and recipients. None ends the schedule; a new interval ticks at once."""
    if every_minutes is not None and not 1 <= every_minutes <= MAX_MINUTES:
        raise InputError(f"The time between ticks must be from 1 minute to {MAX_MINUTES // DAY} days")
    addresses = _checked_addresses(emails)
    stored = Screen.objects.filter(pk=screen.pk)
    before = stored.select_for_update().get()
    if every_minutes != before.every_minutes:
        stored.update(every_minutes=every_minutes, next_tick_at=Now() if every_minutes else None)
    if not before.emails:  # The first email leaves out changes from before it had recipients.
        stored.update(notified_run=screen.last_run())
    stored.update(emails=addresses)
    screen.refresh_from_db(fields=["every_minutes", "next_tick_at", "notified_run", "emails"])


@transaction.atomic
def queue_tick(screen: Screen, *, user: User | None = None) -> Job:
    """A tick now, or the one under way. The job's result has "run", which is null if nothing changed."""
    job = queue_job("tick", {"screen": screen.pk}, key=f"tick {screen.pk}", priority=Priority.BULK, user=user)
    Screen.objects.filter(pk=screen.pk).update(last_tick=job)
    return job


def queue_due_ticks() -> None:
    """Queues one tick for each screen that is due, however many it missed while no server ran."""
    due = Screen.objects.filter(next_tick_at__lte=Now())
    for screen in due:
        with transaction.atomic():
            interval = timedelta(minutes=screen.every_minutes or 0)
            if due.filter(pk=screen.pk).update(next_tick_at=Now() + interval):
                queue_tick(screen)


def queue_due_upkeep() -> None:
    latest = Job.objects.filter(kind="upkeep").order_by("-pk").values("pk")[:1]
    if not Job.objects.filter(pk__in=latest, created_at__gt=Now() - timedelta(days=1)).exists():
        queue_job("upkeep", {}, key="upkeep", priority=Priority.BACKGROUND)


def _checked_addresses(emails: Sequence[str]) -> list[str]:
    addresses = list(dict.fromkeys(address.strip() for address in emails if address.strip()))
    if len(addresses) > MAX_EMAILS:
        raise LimitError(f"A screen writes to at most {MAX_EMAILS} addresses")
    for address in addresses:
        try:
            validate_email(address)
        except ValidationError as error:
            raise InputError(f"{address!r} is not an email address") from error
    return addresses
