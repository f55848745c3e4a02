"""The Celery app and its tasks.

A message only wakes a worker, which then takes its work from the database. A repeated or lost message
therefore does no harm.
"""

import os
from collections.abc import Callable
from typing import Any

from celery import Celery
from celery.signals import setup_logging, worker_ready

from atlas.ingest.batches import settle_batches
from atlas.models import Analysis
from atlas.review.labels import compare_with_labels
from atlas.work.attempts import work_off
from atlas.work.queues import ANALYSES, JOBS, LONG_JOBS, SWEEP_SECONDS, rows_of, send, sweep_queues
from screening.scheduling.schedule import queue_due_ticks, queue_due_upkeep
from workers.jobs import run_job

SWEEP = "sweep"
# A task hands over to a new one after this long, so that other messages get their turn.
TURN_SECONDS = 20
SPREAD_EXPIRES_SECONDS = 2
MINUTE, HOUR = 60, 3600

os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks import every page, which no worker needs.

app = Celery("markerlens")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_scheduler = "celery.beat:Scheduler"  # Schedules are in the database, so beat keeps no file.
app.conf.beat_max_loop_interval = SWEEP_SECONDS
app.conf.beat_schedule = {
    SWEEP: {"task": SWEEP, "schedule": SWEEP_SECONDS, "options": {"queue": JOBS, "expires": SWEEP_SECONDS}}
}


def _limits(seconds: int) -> dict[str, int]:
    return {"soft_time_limit": seconds, "time_limit": seconds + 30}


@app.task(name=ANALYSES, **_limits(10 * MINUTE))
def analyses() -> None:
    _take_turn(ANALYSES, load_analysis(), seconds=TURN_SECONDS)


@app.task(name=JOBS, **_limits(2 * HOUR))
def jobs() -> None:
    _take_turn(JOBS, run_job, seconds=0)


@app.task(name=LONG_JOBS, **_limits(48 * HOUR))
def long_jobs() -> None:
    _take_turn(LONG_JOBS, run_job, seconds=0)


@app.task(name=SWEEP, **_limits(MINUTE))
def sweep() -> None:
    """Queues what is due, and recovers from killed processes and lost messages."""
    queue_due_ticks()
    queue_due_upkeep()
    sweep_queues()
    settle_batches()
    compare_with_labels()


def load_analysis() -> Callable[[Analysis], None]:
    """Imports the numerical libraries, which only the workers that analyse images should hold."""
    from atlas.analysis.run import run_analysis

    return run_analysis


def _take_turn(queue: str, action: Callable[[Any], None], *, seconds: float) -> None:
    def wake_idle_workers() -> None:
        for _ in range(2):
            send(queue, expires=SPREAD_EXPIRES_SECONDS)

    if work_off(rows_of(queue), action, seconds=seconds, on_start=wake_idle_workers):
        send(queue)


@worker_ready.connect
def look_for_work(sender: Any, **_: Any) -> None:
    for queue in sender.app.amqp.queues.consume_from:
        send(queue)


@setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
