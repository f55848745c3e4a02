"""Thin tasks. Each works off one queue of the ledger, so a repeated or lost message does no harm."""

from collections.abc import Callable
from typing import Any

from celery.signals import worker_ready
from django.utils.module_loading import import_string

from atlas.ingest.batches import settle_batches
from atlas.review.labels import compare_with_labels
from atlas.work.attempts import work_off
from atlas.work.wake import ANALYSES, JOBS, LONG_JOBS, send
from screening.scheduling.schedule import queue_due_ticks, queue_due_upkeep
from workers.app import SWEEP, app
from workers.jobs import run_job
from workers.ledger import rows_of, sweep_ledger

# A task hands over to a new one after this long, so that other messages get their turn.
TURN_SECONDS = 20
SPREAD_EXPIRES_SECONDS = 2
ANALYSIS_SERVICE = "atlas.analysis.run.run_analysis"
MINUTE, HOUR = 60, 3600


def _limits(seconds: int) -> dict[str, int]:
    return {"soft_time_limit": seconds, "time_limit": seconds + 30}


def _take_turn(queue: str, action: Callable[[Any], None], *, seconds: float) -> None:
    def wake_idle_workers() -> None:
        for _ in range(2):
            send(queue, expires=SPREAD_EXPIRES_SECONDS)

    if work_off(rows_of(queue), action, seconds=seconds, on_start=wake_idle_workers):
        send(queue)


@app.task(name=ANALYSES, **_limits(10 * MINUTE))
def analyses() -> None:
    _take_turn(ANALYSES, import_string(ANALYSIS_SERVICE), seconds=TURN_SECONDS)


@app.task(name=JOBS, **_limits(2 * HOUR))
def jobs() -> None:
    _take_turn(JOBS, run_job, seconds=0)


@app.task(name=LONG_JOBS, **_limits(48 * HOUR))
def long_jobs() -> None:
    _take_turn(LONG_JOBS, run_job, seconds=0)


@app.task(name=SWEEP, **_limits(MINUTE))
def sweep() -> None:
    queue_due_ticks()
    queue_due_upkeep()
    sweep_ledger()
    settle_batches()
    compare_with_labels()


@worker_ready.connect
def look_for_work(sender: Any, **_: Any) -> None:
    for queue in sender.app.amqp.queues.consume_from:
        send(queue)
