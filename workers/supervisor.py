"""Runs workers as child processes that never outlive their parent, for `serve` and for `process`."""

import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from celery.signals import worker_shutting_down
from django import db
from django.conf import settings
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from kombu.exceptions import OperationalError

from atlas.errors import InputError, MarkerlensError
from atlas.files.processes import available_cores
from atlas.files.uploads.limits import MAX_REQUEST_BYTES
from atlas.models import Analysis, State
from atlas.models.ledger import OPEN_STATES
from atlas.work.attempts import MAX_OUTAGE_SECONDS
from atlas.work.progress import Progress, no_progress
from atlas.work.queues import ANALYSES, JOBS, LONG_JOBS, broker_connection, sweep_queues

BEAT = "beat"
DEFAULT_PORT = 8000
WEB_THREADS = 8
POLL_SECONDS = 0.2
POLLS_PER_SWEEP = 10
RESTARTS_WITHOUT_PROGRESS = 3
GRACE_SECONDS = 5

logger = logging.getLogger(__name__)


def listen(host: str, port: int | None) -> socket.socket:
    """On the given port, or else on the first free one from the default up."""
    for candidate in [port] if port is not None else range(DEFAULT_PORT, DEFAULT_PORT + 20):
        try:
            return socket.create_server(
                (host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(f"Cannot listen on {host}, port {candidate}: {error}") from error
    raise InputError(f"Port {port or DEFAULT_PORT} is in use: choose another with --port")


def serve(listener: socket.socket, *, jobs: int | None, on_ready: Callable[[str], None]) -> None:
    """Runs the web server, the workers and the scheduler until interrupted. `on_ready` gets the address."""
    import waitress
    from django.core.wsgi import get_wsgi_application

    analyses = [ANALYSES, "--concurrency", str(jobs or available_cores())]
    with Supervisor(analyses, [JOBS], [LONG_JOBS], [BEAT]) as supervisor:
        server = waitress.create_server(
            get_wsgi_application(),
            sockets=[listener],
            threads=WEB_THREADS,
            max_request_body_size=MAX_REQUEST_BYTES,
            clear_untrusted_proxy_headers=not settings.SECURE_PROXY_SSL_HEADER,
        )
        threading.Thread(target=server.run, daemon=True).start()
        host, port = listener.getsockname()[:2]
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}/")
        while True:
            time.sleep(2)
            supervisor.restart_ended()


@dataclass(frozen=True)
class Processed:
    """The number of analyses that ended in each state, and a message for each that gave no result."""

    states: Counter[str]
    problems: list[str]


def process_pending(*, jobs: int | None = None, progress: Progress = no_progress) -> Processed:
    """Starts a worker, and returns once no analysis is pending or running, here or on any other worker."""
    open_rows = Analysis.objects.filter(state__in=OPEN_STATES)
    started = open_rows.annotate(now=Now()).values_list("now", flat=True).first()
    if started is None:
        return Processed(Counter(), [])
    try:
        broker_connection().release()
    except OperationalError as error:
        raise MarkerlensError(f"The broker cannot be reached: {error}") from error
    total = fewest = open_rows.count()
    with Supervisor([ANALYSES, "--concurrency", str(min(jobs or available_cores(), total))]) as supervisor:
        polls = 0
        while left := _count_with_retries(open_rows):
            if left < fewest:
                fewest, supervisor.restarts = left, 0
            if supervisor.restarts > RESTARTS_WITHOUT_PROGRESS:
                raise MarkerlensError("The worker keeps ending, for the reason above. Nothing is lost")
            total = max(total, left)
            progress(1 - left / total, f"Analysing: {left:,} images to go")
            if (polls := polls + 1) % POLLS_PER_SWEEP == 0:
                supervisor.restart_ended()
                with suppress(db.OperationalError, db.InterfaceError):
                    sweep_queues()
            time.sleep(POLL_SECONDS)
    finished = Analysis.objects.filter(finished_at__gte=started)
    unsuccessful = finished.exclude(state=State.OK).select_related("field", "core").order_by("state", "pk")
    return Processed(
        Counter(dict(finished.values_list("state").annotate(Count("pk")).order_by())),
        [f"{row.image.name}: {row.state}: {row.reason}" for row in unsuccessful],
    )


def _count_with_retries(rows: QuerySet[Analysis]) -> int:
    """Retries while the database restarts."""
    for _ in range(MAX_OUTAGE_SECONDS):
        try:
            return rows.count()
        except db.OperationalError, db.InterfaceError:
            db.connection.close()
            time.sleep(1)
    return rows.count()


class Supervisor:
    """Runs `markerlens worker` with each list of arguments. SIGTERM ends its block as Ctrl-C does."""

    def __init__(self, *workers: Sequence[str]) -> None:
        self.restarts = 0
        self._children = {tuple(arguments): _start(arguments) for arguments in workers}

    def __enter__(self) -> Supervisor:
        self._handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def restart_ended(self) -> None:
        for arguments, child in self._children.items():
            if child.poll() is not None:
                logger.warning(
                    "The %s worker ended with status %s: restarting it", arguments[0], child.returncode
                )
                _kill(child)
                self._children[arguments] = _start(arguments)
                self.restarts += 1

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGTERM, self._handler)
        for child in self._children.values():
            assert child.stdin is not None
            child.stdin.close()
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            _kill(child)


def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "markerlens", "worker", *arguments, "--supervised"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


def _kill(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def end_with_parent(stop_signal: int) -> None:
    """In a child: stops it when its input closes, which happens however the parent ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), stop_signal)
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    worker_shutting_down.connect(_end_once_stopped)


def _end_once_stopped(how: str, **_: object) -> None:
    """By now the tasks have given their rows back, and Celery would idle for five seconds more."""
    if how == "Cold":
        os.killpg(0, signal.SIGKILL)
