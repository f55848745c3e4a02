"""Tells workers that the ledger has work. A lost message only delays it until the next sweep."""

import logging
from functools import cache, partial

from celery import Celery
from django.conf import settings
from django.db import transaction
from kombu import Connection
from kombu.exceptions import OperationalError

# Each is a task's name and its queue's.
ANALYSES = "analyses"
JOBS = "jobs"
LONG_JOBS = "long-jobs"

# A starting worker sweeps the ledger, so an old message tells it nothing.
WAKE_EXPIRES_SECONDS = 60

logger = logging.getLogger(__name__)


def create_broker_folders() -> None:
    if settings.BROKER_FOLDER:
        for name in ("messages", "control"):
            (settings.BROKER_FOLDER / name).mkdir(parents=True, exist_ok=True)


@cache
def _sender() -> Celery:
    sender = Celery(set_as_current=False)
    sender.config_from_object("django.conf:settings", namespace="CELERY")
    return sender


def wake(queue: str) -> None:
    """Wakes the queue's workers once the current transaction commits."""
    transaction.on_commit(partial(send, queue))


def send(queue: str, *, expires: float = WAKE_EXPIRES_SECONDS) -> None:
    try:
        with broker_connection() as connection:
            _sender().send_task(queue, queue=queue, expires=expires, connection=connection, retry=False)
    except (OperationalError, OSError) as error:
        logger.warning(
            "Could not reach the broker (%s). The work is recorded, and starts when it is back.", error
        )


def broker_connection() -> Connection:
    """Raises kombu's OperationalError at once if the broker does not answer."""
    create_broker_folders()
    return _sender().connection_for_write().ensure_connection(max_retries=0)
