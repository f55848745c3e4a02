"""Which rows each queue serves, and the sweep that recovers from lost workers and lost messages."""

from typing import Any

from django.db.models import QuerySet

from atlas.models import Analysis, Job, Priority
from atlas.work import leases
from atlas.work.wake import ANALYSES, JOBS, LONG_JOBS, send
from workers.app import SWEEP_SECONDS

QUEUES = (ANALYSES, JOBS, LONG_JOBS)


def rows_of(queue: str) -> QuerySet[Any]:
    if queue == ANALYSES:
        return Analysis.objects.all()
    interactive = {"priority": Priority.INTERACTIVE}
    return Job.objects.filter(**interactive) if queue == JOBS else Job.objects.exclude(**interactive)


def sweep_ledger() -> None:
    for queue in QUEUES:
        leases.free_expired(rows_of(queue))
        if leases.due(rows_of(queue)).exists():
            send(queue, expires=SWEEP_SECONDS)
