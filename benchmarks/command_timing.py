"""Times a markerlens command per item, less its start-up, and reads its peak memory."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)
# A child's peak memory starts from its parent's, so a bare interpreter stands between the two.
_MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_MARKERLENS = "from markerlens.cli import main; raise SystemExit(main())"


@dataclass(frozen=True)
class Timing:
    """Seconds are CPU time, user plus system, which other work on the machine disturbs least."""

    seconds: float
    peak_megabytes: float


def time_command(arguments: Sequence[str | Path]) -> Timing:
    """One run of `markerlens ARGUMENTS` on one thread, start-up included."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, "-c", _MARKERLENS, *map(str, arguments)]
    run = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True, check=False)
    if run.returncode:
        raise SystemExit(f"markerlens {' '.join(map(str, arguments))} failed:\n{run.stderr}")
    seconds, peak = map(float, run.stdout.split())
    return Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def time_analysis(
    kind: str,
    files: Sequence[Path],
    *,
    options: Sequence[str] = ("--features",),
    copies: int = 9,
    repeats: int = 2,
) -> Timing:
    """What one item adds to `markerlens analyze KIND --jobs 1`: a run on many copies, less a run on one.

    `files` are the item's files. Each run is the best of `repeats`, which also keeps compilation out.
    """
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1, copies):
            folder = Path(scratch, f"in{count}")
            folder.mkdir()
            for copy in range(count):
                for file in files:
                    shutil.copyfile(file, folder / f"copy{copy}-{file.name}")
            tries = [
                time_command(
                    ["analyze", kind, folder, "--out", f"{folder}-out{attempt}", "--jobs", "1", *options]
                )
                for attempt in range(repeats)
            ]
            runs.append(min(tries, key=lambda timing: timing.seconds))
    one, many = runs
    return Timing((many.seconds - one.seconds) / (copies - 1), many.peak_megabytes)


def time_call(job: Callable[[], object], *, repeats: int = 1) -> float:
    """The CPU seconds of the quickest of `repeats` calls, for the reference side of a comparison."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    return min(seconds)
