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

type Service = Callable[[Job, Progress], dict[str, Any]]


def run_job(job: Job) -> None:
    result = _service(job.kind)(job, progress_of(job))
    with leases.finishing(job, State.OK, result=result, progress=1, activity=""):
        pass


def _service(kind: str) -> Service:
    match kind:
        case "upload":
            from atlas.ingest.uploads.service import upload_job

            return upload_job
        case "sync":
            from atlas.sync.service import sync_job

            return sync_job
        case "train":
            from atlas.training.service import training_job

            return training_job
        case "activate" | "catch_up":
            from atlas.training.activation import activation_job, catch_up_job

            return activation_job if kind == "activate" else catch_up_job
        case "protein_map":
            from atlas.training.protein_map import protein_map_job

            return protein_map_job
        case "screen":
            from screening.runs.service import screen_job

            return screen_job
        case "tick" | "upkeep":
            from screening.scheduling.ticks import tick_job, upkeep_job

            return tick_job if kind == "tick" else upkeep_job
    raise LookupError(f"Unknown kind of job: {kind!r}")
