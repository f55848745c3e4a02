"""A pool of processes that analyse one image after another, and their use of threads and memory."""

import ctypes
import os
import platform
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import current_process, parent_process
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# Starting a process costs about as much as this many images.
ITEMS_PER_PROCESS = 6
QUEUED_PER_PROCESS = 4
KEPT_BYTES, LARGEST_KEPT_BLOCK = 256 << 20, 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_STARTING = threading.Lock()


def available_cores() -> int:
    return os.process_cpu_count() or 1


def use_one_thread() -> None:
    """Call it before NumPy is imported. Threads on top of processes would oversubscribe the cores."""
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")


@cache
def reuse_freed_memory() -> None:
    """Stops glibc from returning each image's arrays to the kernel, since asking for them again is slow.

    This changes the whole process, so only Markerlens's own processes call it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)


def map_in_order[Input, Output](
    function: Callable[[Input], Output], inputs: Sequence[Input], *, jobs: int | None, if_killed: Output
) -> Generator[Output]:
    """An input that kills its process even when it runs alone gives `if_killed`, and the rest go on."""
    jobs = min(jobs, len(inputs)) if jobs else min(available_cores(), len(inputs) // ITEMS_PER_PROCESS)
    if jobs <= 1 or current_process().daemon:  # A worker of the caller's own pool may not have children.
        yield from map(function, inputs)
        return
    done = 0
    while done < len(inputs):
        try:
            for output in _map(function, inputs[done:], jobs):
                done += 1
                yield output
        except BrokenProcessPool:
            try:
                yield from _map(function, [inputs[done]], 1)
            except BrokenProcessPool:
                yield if_killed
            done += 1


def _map[Input, Output](
    function: Callable[[Input], Output], inputs: Sequence[Input], jobs: int
) -> Iterator[Output]:
    pool = ProcessPoolExecutor(jobs, _Context(), initializer=_prepare_worker)
    running: deque[Future[Output]] = deque()
    try:
        for item in inputs:
            running.append(pool.submit(function, item))
            if len(running) >= jobs * QUEUED_PER_PROCESS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _Worker(SpawnProcess):
    def start(self) -> None:
        """Hides the caller's script, which a spawned process would otherwise run again from the top."""
        with _STARTING:
            script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = script


class _Context(SpawnContext):
    Process = _Worker


def _prepare_worker() -> None:
    def exit_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=exit_with_parent, daemon=True).start()
    use_one_thread()
    reuse_freed_memory()
