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

from atlas.models import Analysis, Job, Priority, User
from atlas.models.ledger import OPEN_STATES
from atlas.work import leases
from atlas.work.progress import Progress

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


def queue_job(
    kind: str,
    arguments: dict[str, Any],
    *,
    key: str = "",
    priority: int = Priority.INTERACTIVE,
    user: User | None = None,
) -> Job:
    """A new job, or the open one that has the same key. Interactive jobs have workers of their own."""
    fields = {"kind": kind, "arguments": arguments, "priority": priority, "created_by": user}
    if key:
        job = Job.objects.filter(state__in=OPEN_STATES).get_or_create(key=key, defaults=fields)[0]
    else:
        job = Job.objects.create(**fields)
    _wake_for(job)
    return job


def retry_job(job: Job) -> Job:
    """The failed job, queued again; or the open one that already does the same."""
    duplicate = Job.objects.filter(state__in=OPEN_STATES, key=job.key).exclude(key="").first()
    if duplicate is None and leases.retry_failed(Job.objects.filter(pk=job.pk)):
        _wake_for(job)
    return duplicate or job


def _wake_for(job: Job) -> None:
    wake(JOBS if job.priority == Priority.INTERACTIVE else LONG_JOBS)


def progress_of(job: Job) -> Progress:
    """A callback that saves the progress, and stops the job if another worker has taken it over."""

    def report(share: float, activity: str) -> None:
        if not leases.held(job).update(progress=share, activity=activity[:200]):
            raise leases.LeaseLostError

    return report
