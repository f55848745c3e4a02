"""The work queues, and the messages that wake their workers. A lost one only delays work until the sweep."""

import logging
from functools import cache, partial
from typing import Any

from celery import Celery
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from kombu import Connection
from kombu.exceptions import OperationalError

from atlas.models import Analysis, Job, Priority
from atlas.work import leases

# Each names a queue, and the task that serves it.
ANALYSES = "analyses"
JOBS = "jobs"
LONG_JOBS = "long-jobs"
QUEUES = (ANALYSES, JOBS, LONG_JOBS)

SWEEP_SECONDS = 5
# A starting worker looks for work by itself, so it needs no old message.
WAKE_EXPIRES_SECONDS = 60

logger = logging.getLogger(__name__)


def rows_of(queue: str) -> QuerySet[Any]:
    """The analyses or jobs that this queue's workers run."""
    if queue == ANALYSES:
        return Analysis.objects.all()
    interactive = {"priority": Priority.INTERACTIVE}
    return Job.objects.filter(**interactive) if queue == JOBS else Job.objects.exclude(**interactive)


def sweep_queues() -> None:
    """Takes rows back from workers that died, and wakes the workers of each queue that has work due."""
    for queue in QUEUES:
        leases.free_expired(rows_of(queue))
        if leases.due(rows_of(queue)).exists():
            send(queue, expires=SWEEP_SECONDS)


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


def create_broker_folders() -> None:
    if settings.BROKER_FOLDER:
        for name in ("messages", "control"):
            (settings.BROKER_FOLDER / name).mkdir(parents=True, exist_ok=True)


@cache
def _sender() -> Celery:
    sender = Celery(set_as_current=False)
    sender.config_from_object("django.conf:settings", namespace="CELERY")
    return sender
