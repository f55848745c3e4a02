import signal
import warnings
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from celery.exceptions import SecurityWarning
from django.db import connections

from atlas.files.processes import available_cores, reuse_freed_memory
from atlas.management import base
from atlas.models import Priority
from atlas.work.queues import ANALYSES, QUEUES, create_broker_folders, queue_job
from workers.health import require_shared_storage
from workers.supervisor import BEAT, end_with_parent
from workers.tasks import app, load_analysis

JOB_PROCESSES = 2


class Command(base.Command):
    help = (
        "Runs one part of a server. analyses: images. jobs: short jobs, such as screens. "
        "long-jobs: syncs and training. beat: the scheduler, of which there must be one."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=[*QUEUES, BEAT])
        parser.add_argument(
            "--concurrency", type=base.count, metavar="N", help="processes (analyses: one per core)"
        )
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, *, kind: str, concurrency: int | None, supervised: bool, **_: Any) -> None:
        create_broker_folders()
        if supervised:
            warnings.simplefilter("ignore", SecurityWarning)  # It runs as whoever ran the command.
            end_with_parent(signal.SIGTERM if kind == BEAT else signal.SIGQUIT)
        if kind == BEAT:
            queue_job("catch_up", {}, key="catch_up", priority=Priority.BACKGROUND)
            connections.close_all()
            app.start(["--quiet", "beat"])
            return
        if not supervised:
            require_shared_storage()
        if kind == ANALYSES:
            load_analysis()  # Before the fork, so that the processes share its libraries.
            reuse_freed_memory()
        connections.close_all()
        processes = concurrency or (available_cores() if kind == ANALYSES else JOB_PROCESSES)
        options = ["--queues", kind, "--hostname", f"{kind}@%h", "--concurrency", str(processes)]
        alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        app.worker_main(["--quiet", "worker", *options, *alone])
