"""Runs workers as child processes that never outlive their parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from celery.signals import worker_shutting_down

GRACE_SECONDS = 5

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, workers: Sequence[Sequence[str]]) -> None:
        self.restarts = 0
        self._children = {tuple(arguments): _start(arguments) for arguments in workers}

    def restart_ended(self) -> None:
        for arguments, child in self._children.items():
            if child.poll() is not None:
                logger.warning(
                    "The %s worker ended with status %s: restarting it", arguments[0], child.returncode
                )
                _end(child)
                self._children[arguments] = _start(arguments)
                self.restarts += 1

    def stop(self) -> None:
        for child in self._children.values():
            assert child.stdin is not None
            child.stdin.close()
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            _end(child)


@contextmanager
def supervising(*workers: Sequence[str]) -> Iterator[Supervisor]:
    """Runs `markerlens worker` with each list of arguments. SIGTERM ends the block as Ctrl-C does."""
    supervisor = Supervisor(workers)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield supervisor
    finally:
        signal.signal(signal.SIGTERM, before)
        supervisor.stop()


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


def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "markerlens", "worker", *arguments, "--supervised"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
