"""The service behind each kind of job.

A service takes the job and a progress callback, and returns the job's result. It may run again after a
crash. It is imported on first use, so that an idle worker holds no numerical library.
"""

from django.utils.module_loading import import_string

from atlas.models import Job, State
from atlas.work import leases
from atlas.work.jobs import progress_of

SERVICES = {
    "activate": "atlas.training.activation.activation_job",
    "protein_map": "atlas.training.protein_map.protein_map_job",
    "train": "atlas.training.service.training_job",
    "catch_up": "atlas.training.activation.catch_up_job",
    "screen": "screening.runs.service.screen_job",
    "sync": "atlas.sync.service.sync_job",
    "tick": "screening.scheduling.ticks.tick_job",
    "upkeep": "screening.scheduling.ticks.upkeep_job",
    "upload": "atlas.ingest.uploads.service.upload_job",
}


def run_job(job: Job) -> None:
    result = import_string(SERVICES[job.kind])(job, progress_of(job))
    with leases.finishing(job, State.OK, result=result, progress=1, activity=""):
        pass
