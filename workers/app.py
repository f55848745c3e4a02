"""The Celery app. Messages only wake workers: the database says what is to be done."""

import os
from typing import Any

from celery import Celery
from celery.signals import setup_logging

from atlas.work.wake import JOBS

SWEEP = "sweep"
SWEEP_SECONDS = 5

os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks import every page, which no worker needs.

app = Celery("markerlens", include=["workers.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_scheduler = "celery.beat:Scheduler"  # Schedules are in the database, so beat keeps no file.
app.conf.beat_max_loop_interval = SWEEP_SECONDS
app.conf.beat_schedule = {
    SWEEP: {"task": SWEEP, "schedule": SWEEP_SECONDS, "options": {"queue": JOBS, "expires": SWEEP_SECONDS}}
}


@setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone if this signal has a receiver."""
