"""Brings stored results in line with this version of Markerlens and with the active classifiers."""

from typing import Any

from atlas.analysis.classifiers import active_classifiers, register_built_ins
from atlas.analysis.queue import queue_outdated
from atlas.models import Job
from atlas.training.versions import predict_with, retire_outdated
from atlas.work.progress import Progress, no_progress
from atlas.work.wake import ANALYSES, wake


def catch_up(*, progress: Progress = no_progress) -> dict[str, Any]:
    register_built_ins()
    retire_outdated()
    queued = queue_outdated()
    if queued:
        wake(ANALYSES)
    predicted = sum(predict_with(active, progress=progress) for active in active_classifiers().values())
    return {"queued": queued, "predicted": predicted}


def catch_up_job(job: Job, progress: Progress) -> dict[str, Any]:
    return catch_up(progress=progress)
