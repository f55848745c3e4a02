"""Real processes are killed and real servers restarted while a batch of 200 images is analysed."""

import errno
import hashlib
import os
import shutil
import signal
import subprocess
import time
import uuid
from contextlib import suppress

import psutil
import pytest
from celery import Celery

from tests.support.builders import tiny_png
from tests.support.cohorts import write_cohort
from tests.support.installation import CHECKOUT, Installation
from tests.support.servers import Postgres, wait_until

IMAGES = 200
FREE_EXPIRED = "from atlas.work.leases import free_expired; free_expired(Analysis.objects.all())"
POISON = tiny_png(seed=666, side=64)
# Python imports this at start-up. It ends the worker that opens one image, as a crash in a decoder would.
KILL_ON_POISON = f"""
import os, sys
def watch(event, arguments):
    if event == "open" and "{hashlib.sha256(POISON).hexdigest()}" in str(arguments[0]):
        os.kill(os.getpid(), 9)
if "worker" in sys.orig_argv:
    sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    write_cohort(folder, {f"G{gene}": (gene % 4, gene // 5) for gene in range(20)}, patients=(4, 6), size=384)
    (folder / "poison.png").write_bytes(POISON)
    (folder / "poison.csv").write_text(
        "image,gene,antibody,condition,tissue,patient\npoison.png,G0,Ab1,normal,liver,X"
    )
    (folder / "sitecustomize.py").write_text(KILL_ON_POISON)
    return folder


@pytest.fixture(scope="module")
def undisturbed(batch, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("undisturbed"))
    installation.run("ingest", batch / "sheet.csv")
    installation.run("process")
    return screened(installation, batch / "undisturbed")


def screened(installation, out):
    installation.run("screen", "--out", out)
    return {name: (out / name).read_text() for name in ("results.csv", "patients.csv")}


def troubled(home, batch, **variables):
    installation = Installation(
        home, MARKERLENS_LEASE_SECONDS="4", PYTHONPATH=f"{batch}:{CHECKOUT}", **variables
    )
    installation.run("ingest", batch / "sheet.csv", batch / "poison.csv")
    return installation


def finished(installation):
    return installation.query("SELECT count(*) FROM atlas_analysis WHERE state = 'ok'")[0][0]


def once_work_goes_on(installation):
    """Returns in the middle of the batch, when workers have shown that they are at it."""
    before = finished(installation)
    wait_until(lambda: finished(installation) >= before + 3, seconds=180, what="analysis to go on")
    assert finished(installation) < IMAGES, "The batch ended before every fault had struck"


def assert_nothing_is_lost(installation, undisturbed, out):
    still_open = "SELECT 1 FROM atlas_analysis WHERE state IN ('pending', 'running')"
    wait_until(lambda: not installation.query(still_open), seconds=300, what="the batch to end")
    outcomes = installation.query(
        "SELECT core.name, analysis.state, analysis.reason, count(prediction.id) FROM atlas_tissueimage core "
        "JOIN atlas_analysis analysis ON analysis.core_id = core.id "
        "LEFT JOIN atlas_prediction prediction ON prediction.analysis_id = analysis.id "
        "GROUP BY core.id, analysis.id"
    )
    assert len(outcomes) == IMAGES + 1
    others = [row for row in outcomes if row[1:] != ("ok", "", 2)]
    assert others == [("poison.png", "failed", "The worker died or ran out of time on this, 3 times", 0)]
    assert screened(installation, out) == undisturbed


def kill_a_child(worker):
    wait_until(worker.children, what="a child")[0].kill()


def deliver_twice(sender):
    for _ in range(10):
        task_id = str(uuid.uuid4())
        for _ in range(2):
            sender.send_task("analyses", queue="analyses", task_id=task_id)


def test_on_servers(batch, undisturbed, redis, tmp_path, request):
    postgres = Postgres().start()
    request.addfinalizer(postgres.remove)
    server = troubled(tmp_path / "home", batch, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url)
    request.addfinalizer(server.stop)
    server.start("worker", "beat")
    server.start("worker", "jobs")
    worker = server.start("worker", "analyses", "--concurrency", 1)

    once_work_goes_on(server)
    kill_a_child(psutil.Process(worker.pid))
    once_work_goes_on(server)
    os.killpg(worker.pid, signal.SIGKILL)
    redis.stop()
    redis.start()
    server.start("worker", "analyses", "--concurrency", 2)  # As the container's restart policy would.
    once_work_goes_on(server)
    postgres.stop()
    time.sleep(5)  # Longer than a lease.
    postgres.start()
    once_work_goes_on(server)
    redis.stop()
    redis.start()
    with Celery(broker=redis.url, set_as_current=False) as sender:
        deliver_twice(sender)
    assert_nothing_is_lost(server, undisturbed, tmp_path / "out")


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with (disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError) as refusal:  # noqa: PT011, PT012
        while True:
            filler.write(bytes(1 << 20))
    assert refusal.value.errno == errno.ENOSPC


def test_embedded(batch, undisturbed, small_disk, tmp_path, request):
    embedded = troubled(small_disk / "home", batch)
    request.addfinalizer(embedded.stop)
    server = psutil.Process(embedded.start("serve", "--port", 0, "--jobs", 1).pid)

    def analysis_worker():
        return next(child for child in server.children() if "analyses" in child.cmdline())

    once_work_goes_on(embedded)
    kill_a_child(analysis_worker())
    once_work_goes_on(embedded)
    os.killpg(analysis_worker().pid, signal.SIGKILL)
    once_work_goes_on(embedded)
    fill(small_disk)
    time.sleep(8)  # Long enough for leases to run out, and for a sweep.
    (small_disk / "filler").unlink()
    once_work_goes_on(embedded)
    shutil.rmtree(embedded.home / "broker" / "messages", ignore_errors=True)
    assert_nothing_is_lost(embedded, undisturbed, tmp_path / "out")


@pytest.mark.parametrize(
    ("command", "ending"), [("process", signal.SIGINT), ("serve", signal.SIGINT), ("serve", signal.SIGKILL)]
)
def test_no_process_is_left_behind(batch, embedded, command, ending):
    embedded.environment["MARKERLENS_LEASE_SECONDS"] = "4"
    embedded.run("ingest", batch / "sheet.csv")
    running = embedded.start(command, *(["--port", 0] if command == "serve" else []))
    once_work_goes_on(embedded)
    os.killpg(running.pid, ending)  # A terminal sends Ctrl-C to the whole group.
    running.wait(60)
    assert finished(embedded) < IMAGES
    wait_until(lambda: not embedded.processes(), seconds=30, what="every process to end")
    # A worker that is stopped while it claims an image cannot give it back: its lease runs out instead.
    if embedded.query("SELECT 1 FROM atlas_analysis WHERE state = 'running'"):
        time.sleep(5)
        embedded.run("shell", "-c", FREE_EXPIRED)
    assert embedded.query("SELECT count(*) FROM atlas_analysis WHERE state = 'failed'") == [(0,)]
    assert embedded.query("SELECT count(*) FROM atlas_analysis WHERE state = 'running'") == [(0,)]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_analyze_leaves_no_process_behind(batch, embedded, tmp_path, ending):
    running = embedded.start("analyze", "tissue", batch / "sheet.csv", "--jobs", 2, "--out", tmp_path)
    wait_until(lambda: len(embedded.processes()) > 3, what="its workers")  # One more tracks their locks.
    try:
        running.send_signal(ending)
        assert running.wait(60) != 0
        wait_until(lambda: not embedded.processes(), seconds=30, what="every process to end")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(running.pid, signal.SIGKILL)
