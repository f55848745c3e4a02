"""Queues and retries jobs, and records their progress."""

from typing import Any

from atlas.models import Job, Priority, User
from atlas.models.ledger import OPEN_STATES
from atlas.work import leases
from atlas.work.progress import Progress
from atlas.work.wake import JOBS, LONG_JOBS, wake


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
