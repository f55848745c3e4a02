"""Leases analyses and jobs to workers. All times are the database's, so workers' clocks may differ."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from atlas.models.ledger import State, Work

MAX_ATTEMPTS = 3
_UNLEASED = {"lease_token": None, "lease_expires_at": None}
_FAILED = {"state": State.FAILED, "finished_at": Now(), **_UNLEASED}

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The row was given to another worker, whose result counts."""


def due[Row: Work](rows: QuerySet[Row]) -> QuerySet[Row]:
    return rows.filter(Q(not_before=None) | Q(not_before__lte=Now()), state=State.PENDING)


def claim[Row: Work](rows: QuerySet[Row]) -> Row | None:
    """The most urgent pending row, now leased to the caller."""
    while candidates := list(due(rows).order_by("priority", "id").values_list("pk", flat=True)[:8]):
        for pk in candidates:
            token = uuid.uuid4()
            lease = {"lease_token": token, "lease_expires_at": lease_end(), "attempts": F("attempts") + 1}
            if rows.filter(pk=pk, state=State.PENDING).update(state=State.RUNNING, **lease):
                return rows.get(pk=pk)
    return None


def held(row: Work) -> QuerySet[Any]:
    """The row, as long as the caller's lease on it holds."""
    return type(row)._default_manager.filter(pk=row.pk, state=State.RUNNING, lease_token=row.lease_token)


@contextmanager
def finishing(row: Work, state: str, *, reason: str = "", **fields: Any) -> Iterator[None]:
    """One transaction for the row's new state and whatever the caller stores in the block."""
    with transaction.atomic():
        if not held(row).update(state=state, reason=reason, finished_at=Now(), **_UNLEASED, **fields):
            raise LeaseLostError
        yield


def fail(row: Work, reason: str) -> None:
    held(row).update(reason=reason, **_FAILED)


def put_back(row: Work, reason: str, *, seconds: float, counts_as_attempt: bool) -> None:
    """Makes the row pending again after `seconds`, or fails it if that was its last attempt."""
    if counts_as_attempt and row.attempts >= MAX_ATTEMPTS:
        fail(row, reason)
        return
    attempts = row.attempts if counts_as_attempt else row.attempts - 1
    later = Now() + timedelta(seconds=seconds) if seconds else None
    held(row).update(state=State.PENDING, reason=reason, attempts=attempts, not_before=later, **_UNLEASED)


def free_expired[Row: Work](rows: QuerySet[Row]) -> None:
    """Takes rows back from workers that died."""
    expired = rows.filter(state=State.RUNNING, lease_expires_at__lt=Now())
    reason = f"The worker died or ran out of time on this, {MAX_ATTEMPTS} times"
    expired.filter(attempts__gte=MAX_ATTEMPTS).update(reason=reason, **_FAILED)
    expired.update(state=State.PENDING, **_UNLEASED)


def retry_failed[Row: Work](rows: QuerySet[Row]) -> int:
    fresh = {"reason": "", "attempts": 0, "not_before": None, "finished_at": None}
    return rows.filter(state=State.FAILED).update(state=State.PENDING, **fresh)


@contextmanager
def renewing(leased: QuerySet[Any]) -> Iterator[None]:
    """Renews the lease from a thread, until the block ends or the process dies."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(settings.LEASE_SECONDS / 4):
            try:
                leased.update(lease_expires_at=lease_end())
            except DatabaseError as error:
                logger.warning("Could not renew a lease: %s", error)
            finally:
                connection.close()

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def lease_end() -> Any:
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)
