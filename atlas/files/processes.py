"""Processes that analyse one image after another: their pool, which does not fork, and their memory."""

import ctypes
import os
import platform
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context, parent_process
from typing import TypeVar

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_KEPT_BLOCK = 256 << 20, 32 << 20


@cache
def reuse_freed_memory() -> None:
    """glibc hands each image's arrays back to the kernel, and asking for them again slows every process."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)


Input = TypeVar("Input")
Output = TypeVar("Output")

# Starting a process costs about as much as this many images.
ITEMS_PER_PROCESS = 6
QUEUED_PER_PROCESS = 4


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order[Input, Output](
    function: Callable[[Input], Output], inputs: Sequence[Input], *, jobs: int | None, if_killed: Output
) -> Iterator[Output]:
    """An input that kills its process even when it runs alone gives `if_killed`, and the rest go on."""
    jobs = min(jobs, len(inputs)) if jobs else min(available_cores(), len(inputs) // ITEMS_PER_PROCESS)
    if jobs <= 1:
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
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), initializer=_follow_parent)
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


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle. If the parent is killed, a child would wait for work for ever."""

    def watch() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
