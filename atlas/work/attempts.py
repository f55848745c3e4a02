"""Runs leased analyses and jobs, and decides for each kind of error whether to retry or to fail."""

import errno
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from celery.exceptions import SoftTimeLimitExceeded
from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet

from atlas.errors import MarkerlensError
from atlas.models.ledger import Work
from atlas.work import leases
from imaging.errors import ImageError

OUTAGE_PAUSE_SECONDS = 5
MAX_OUTAGE_SECONDS = 300
_DISK_OUTAGES = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ESTALE}

logger = logging.getLogger(__name__)


class NotYetError(Exception):
    """The row waits for something else, and should be tried again later. This is not a failed attempt."""

    def __init__(self, reason: str, *, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


def work_off[Row: Work](
    rows: QuerySet[Row],
    action: Callable[[Row], None],
    *,
    seconds: float = float("inf"),
    on_start: Callable[[], None] | None = None,
) -> bool:
    """Claims and runs rows until none is due or the time is up. Returns whether the time ran out.

    `action` ends with `leases.finishing`. `on_start` is called once, if there is any work.
    """
    deadline = time.monotonic() + seconds
    while row := leases.claim(rows):
        if on_start:
            on_start()
            on_start = None
        _attempt(row, action)
        if time.monotonic() >= deadline:
            return True
    return False


def _attempt[Row: Work](row: Row, action: Callable[[Row], None]) -> None:
    started = time.monotonic()
    try:
        with leases.renewing(leases.held(row)):
            action(row)
        seconds = round(time.monotonic() - started, 3)
        logger.info("Finished", extra={"work": type(row).__name__, "id": row.pk, "seconds": seconds})
    except leases.LeaseLostError:
        logger.info("%s %s went to another worker", type(row).__name__, row.pk)
    except NotYetError as wait:
        leases.put_back(row, str(wait), seconds=wait.seconds, counts_as_attempt=False)
    except (ImageError, MarkerlensError) as error:
        leases.fail(row, str(error))
    except SoftTimeLimitExceeded:
        leases.put_back(row, "It ran out of time", seconds=0, counts_as_attempt=True)
    except SystemExit:
        leases.put_back(row, "", seconds=0, counts_as_attempt=False)  # The worker is being stopped.
        raise
    except Exception as error:
        if is_outage(error):
            _retry_after_outage(row, error)
        else:
            logger.exception("%s %s failed", type(row).__name__, row.pk)
            leases.put_back(row, f"{type(error).__name__}: {error}", seconds=0, counts_as_attempt=True)


def is_outage(error: Exception) -> bool:
    on_disk = isinstance(error, OSError) and error.errno in _DISK_OUTAGES
    return on_disk or isinstance(error, OperationalError | InterfaceError)


def _retry_after_outage(row: Work, outage: Exception) -> None:
    """Puts the row back without counting the attempt, as soon as the database answers."""
    reason = f"Waiting for the database or the disk: {outage}"
    logger.warning("%s", reason)
    for _ in range(MAX_OUTAGE_SECONDS):
        connection.close_if_unusable_or_obsolete()
        with suppress(OperationalError, InterfaceError):
            leases.put_back(row, reason, seconds=OUTAGE_PAUSE_SECONDS, counts_as_attempt=False)
            return
        time.sleep(1)
