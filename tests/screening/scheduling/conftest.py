import pytest

from atlas.models import Job
from atlas.work.attempts import work_off
from screening.scheduling.schedule import queue_tick
from workers.jobs import run_job


@pytest.fixture
def tick():
    """Runs a screen's tick as far as it can go, and returns its job."""

    def tick(screen):
        job = Job.objects.filter(pk=queue_tick(screen).pk)
        job.update(not_before=None)
        work_off(job, run_job, seconds=0)
        return job.get()

    return tick
