"""Brings stored results in line with this version of Markerlens and with the active classifiers."""

from typing import Any

from atlas.analysis.classifiers import register_built_ins
from atlas.analysis.predictions import predict_missing
from atlas.analysis.queue import queue_outdated
from atlas.models import Job
from atlas.work.jobs import Progress, no_progress
from atlas.work.wake import ANALYSES, wake


def catch_up(*, progress: Progress = no_progress) -> dict[str, Any]:
    register_built_ins()
    queued = queue_outdated()
    if queued:
        wake(ANALYSES)
    return {"queued": queued, "predicted": predict_missing(progress=progress)}


def catch_up_job(job: Job, progress: Progress) -> dict[str, Any]:
    return catch_up(progress=progress)
