import errno
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from atlas.errors import InputError
from atlas.models import Analysis, Job, Priority, State
from atlas.training.jobs import queue_training
from atlas.training.request import TrainingRequest
from atlas.work import leases
from atlas.work.attempts import NotYetError, work_off
from atlas.work.queues import queue_job
from screening.runs.screens import build_screen, queue_run, save_once
from tests.support.builders import make_protein
from workers import tasks

pytestmark = pytest.mark.django_db(transaction=True)

JOBS = Job.objects.all()


def expire():
    JOBS.filter(state=State.RUNNING).update(lease_expires_at=Now() - timedelta(seconds=1))
    leases.free_expired(JOBS)


def raising(error):
    def action(job):
        raise error

    return action


def test_interactive_work_goes_first_and_a_row_is_claimed_once():
    bulk, urgent = queue_job("a", {}, priority=Priority.BULK), queue_job("b", {})
    assert [leases.claim(JOBS) for _ in range(3)] == [urgent, bulk, None]


def test_the_workers_of_a_screen_take_neither_training_nor_images():
    first, *_ = make_protein("A")
    Analysis.objects.filter(core=first).update(state=State.PENDING)
    queue_training(TrainingRequest("tissue-level"))
    queue_run(save_once(build_screen()), user=None)
    for _ in range(2):
        tasks.jobs()
    assert dict(JOBS.values_list("kind", "state")) == {"train": State.PENDING, "screen": State.OK}
    assert Analysis.objects.get(core=first).state == State.PENDING


def test_open_jobs_with_one_key_are_one_job():
    assert queue_job("a", {}, key="same") == queue_job("a", {}, key="same")


def test_a_worker_that_lost_its_lease_stores_nothing():
    queue_job("a", {})
    slow = leases.claim(JOBS)
    expire()
    with leases.finishing(leases.claim(JOBS), State.OK, result={"by": "second"}):
        pass
    with pytest.raises(leases.LeaseLostError), leases.finishing(slow, State.OK, result={"by": "first"}):
        pass
    assert JOBS.get().result == {"by": "second"}


def test_a_row_that_kills_three_workers_stays_failed():
    queue_job("a", {})
    while leases.claim(JOBS):
        expire()
    assert (JOBS.get().state, JOBS.get().attempts) == (State.FAILED, 3)
    assert "died" in JOBS.get().reason


@pytest.mark.parametrize(
    ("error", "state", "attempts", "reason"),
    [
        (InputError("no such gene"), State.FAILED, 1, "no such gene"),
        (ZeroDivisionError("oops"), State.FAILED, 3, "ZeroDivisionError: oops"),
        (OSError(errno.ENOSPC, "No space left"), State.PENDING, 0, "No space left"),
        (NotYetError("waiting for images", seconds=60), State.PENDING, 0, "waiting for images"),
    ],
)
def test_what_each_way_of_failing_means(error, state, attempts, reason):
    queue_job("a", {})
    work_off(JOBS, raising(error))
    job = JOBS.get()
    assert (job.state, job.attempts) == (state, attempts)
    assert reason in job.reason
