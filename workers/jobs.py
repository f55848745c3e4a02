"""Runs a job through the service for its kind.

A service takes the job and a progress callback, and returns the job's result. It may run again after a
crash. It is imported on first use, so that an idle worker holds no numerical library.
"""

from collections.abc import Callable
from typing import Any

from atlas.models import Job, State
from atlas.work import leases
from atlas.work.progress import Progress
from atlas.work.queues import progress_of


def run_job(job: Job) -> None:
    service: Callable[[Job, Progress], dict[str, Any]]
    match job.kind:
        case "upload":
            from atlas.ingest.uploads.service import upload_job as service
        case "sync":
            from atlas.sync.service import sync_job as service
        case "train":
            from atlas.training.service import training_job as service
        case "activate":
            from atlas.training.activation import activation_job as service
        case "catch_up":
            from atlas.training.activation import catch_up_job as service
        case "protein_map":
            from atlas.training.protein_map import protein_map_job as service
        case "screen":
            from screening.runs.service import screen_job as service
        case "tick":
            from screening.scheduling.ticks import tick_job as service
        case "upkeep":
            from screening.scheduling.ticks import upkeep_job as service
        case _:
            raise LookupError(f"Unknown kind of job: {job.kind!r}")
    result = service(job, progress_of(job))
    with leases.finishing(job, State.OK, result=result, progress=1, activity=""):
        pass
