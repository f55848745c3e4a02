"""Times each command as a user types it, start-up included, on a small input and on ten times as much.

python -m benchmarks.commands
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.machine import describe_machine, samples_folder
from benchmarks.pipeline import write_copies
from tests.support.installation import Installation

SIZES = (40, 400)


def seconds(installation: Installation, *arguments: object, repeats: int = 1) -> float:
    """Wall time of the quickest run."""
    times = []
    for _ in range(repeats):
        started = time.monotonic()
        installation.run(*arguments)
        times.append(time.monotonic() - started)
    return min(times)


def one_off(folder: Path) -> Iterator[tuple[str, float]]:
    samples, home, out = samples_folder(), Installation(folder / "atlas"), ("--out", folder / "out")
    core = min((samples / "tissue" / "atlas-cores").glob("*.jpg"))
    field = sorted((samples / "fields" / "full").glob("10580_1610_C1_1_*"))
    yield "`--help`", seconds(home, "--help", repeats=3)
    yield "`analyze tissue`, one 3000 px core", seconds(home, "analyze", "tissue", core, *out, repeats=3)
    yield "`analyze fields`, one 2048 px field", seconds(home, "analyze", "fields", *field, *out, repeats=3)
    yield "`user list`, which creates the database", seconds(home, "user", "list")
    yield "`user list`", seconds(home, "user", "list", repeats=2)
    home.run("ingest", *(samples / "atlas" / "tsv").glob("v23_*"))
    yield "`triage`, release 23", seconds(home, "triage", "--cancer", "colorectal cancer", *out, repeats=2)
    yield "`demo --no-serve`", seconds(home, "demo", "--no-serve")


def by_size(folder: Path, cores: int) -> Iterator[tuple[str, float]]:
    originals = sorted((samples_folder() / "tissue" / "graded-thumbnails").glob("*.png"))
    sheet, home = (
        write_copies(originals, folder / f"cores{cores}", cores),
        Installation(folder / f"home{cores}"),
    )
    backup, out = folder / f"backup{cores}", ("--out", folder / "out")
    home.run("user", "list")
    yield "`analyze tissue`", seconds(home, "analyze", "tissue", sheet, *out)
    yield "`ingest --dry-run`", seconds(home, "ingest", sheet, "--dry-run")
    yield "`ingest`", seconds(home, "ingest", sheet)
    yield "`process`", seconds(home, "process")
    yield "`screen`", seconds(home, "screen", *out, repeats=2)
    yield "`compare`", seconds(home, "compare")
    yield "`backup`", seconds(home, "backup", backup)
    yield "`verify`", seconds(home, "verify")
    yield "`restore`", seconds(Installation(folder / f"restored{cores}"), "restore", backup)


def main() -> None:
    print(describe_machine().replace(", one thread used", ""), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        print("| Command | Seconds |\n|---|---|")
        for name, taken in one_off(Path(scratch)):
            print(f"| {name} | {taken:.2f} |", flush=True)
        print(f"\n| Seconds for cores of 425 px | {SIZES[0]} | {SIZES[1]} |\n|---|---|---|")
        for (name, small), (_, large) in zip(*(by_size(Path(scratch), size) for size in SIZES), strict=True):
            print(f"| {name} | {small:.1f} | {large:.1f} |", flush=True)


if __name__ == "__main__":
    main()
