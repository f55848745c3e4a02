"""Times the road through upload, queue and database against `analyze`, and watches a worker's memory.

python -m benchmarks.pipeline
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.machine import describe_machine, samples_folder
from tests.support.installation import Installation
from tests.support.servers import Postgres, Redis, free_port, is_listening, wait_until

WARM_UP_IMAGES = 8
IMAGES = {
    "cores": "tissue/atlas-cores/*.jpg",
    "small-cores": "tissue/graded-thumbnails/*.png",
    "fields": "fields/full/*_green.*",
    "small-fields": "fields/small/*_green.*",
}
ANALYSED = "SELECT count(*) FROM atlas_analysis WHERE state NOT IN ('pending', 'running')"


def write_copies(originals: list[Path], folder: Path, count: int) -> Path:
    """A sheet of copies that differ in their last bytes, so that none is skipped as known."""
    folder.mkdir()
    lines = ["image,gene,antibody,condition,tissue,patient"]
    for number, original in enumerate(islice(cycle(originals), count)):
        (folder / f"{number}.jpg").write_bytes(original.read_bytes() + f"{folder}{number}".encode())
        lines.append(
            f"{number}.jpg,G{number // 20},Ab1,{'cancer' if number % 4 else 'normal'},colon,P{number % 20}"
        )
    (folder / "sheet.csv").write_text("\n".join(lines))
    return folder / "sheet.csv"


def write_field_copies(originals: list[Path], folder: Path, count: int) -> Path:
    """The same for fields, each given by its protein channel."""
    folder.mkdir()
    lines = ["field,gene,antibody"]
    for number, protein in enumerate(islice(cycle(originals), count)):
        for channel in protein.parent.glob(protein.name.replace("_green", "_*")):
            copy = folder / f"{number}_{channel.name.rpartition('_')[2]}"
            copy.write_bytes(channel.read_bytes() + f"{folder}{number}".encode())
        lines.append(f"{number},G{number // 4},Ab1")
    (folder / "sheet.csv").write_text("\n".join(lines))
    return folder / "sheet.csv"


@contextmanager
def installation(folder: Path, mode: str) -> Iterator[Installation]:
    with ExitStack() as stack:
        variables = {}
        if mode == "server":
            postgres, redis = Postgres().start(), Redis().start()
            stack.callback(postgres.remove)
            stack.callback(redis.stop)
            variables = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
        made = Installation(Path(tempfile.mkdtemp(dir=folder)), **variables)
        stack.callback(made.stop)
        yield made


def await_count(target: Installation, count: int) -> None:
    while target.query(ANALYSED)[0][0] < count:
        time.sleep(0.25)


def seconds_to_analyze(kind: str, sheet: Path, folder: Path, jobs: int) -> float:
    started = time.monotonic()
    Installation(folder).run("analyze", kind, sheet, "--features", "--jobs", jobs, "--out", folder / "out")
    return time.monotonic() - started


def seconds_to_upload(sheet: Path, warm_up: Path, count: int, folder: Path, mode: str, jobs: int) -> float:
    """From the start of `markerlens upload` to the last stored result, on a server that is already up."""
    with installation(folder, mode) as server:
        server.run("user", "add", "pipeline", "--role", "curator")
        token, port = server.run("token", "create", "pipeline").stdout.strip(), free_port()
        server.start("serve", "--port", port, "--jobs", jobs, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(port))
        client = ["--url", f"http://127.0.0.1:{port}", "--token", token, "--no-wait"]
        server.run("upload", warm_up, *client)
        await_count(server, WARM_UP_IMAGES)
        started = time.monotonic()
        server.run("upload", sheet, *client)
        await_count(server, count + WARM_UP_IMAGES)
        return time.monotonic() - started


def seconds_of_backlog(sheet: Path, warm_up: Path, count: int, folder: Path, jobs: int) -> float:
    """For images that are stored already, once the workers have started."""
    with installation(folder, "server") as server:
        server.run("ingest", warm_up, sheet)
        server.start("worker", "analyses", "--concurrency", jobs, stdout=subprocess.DEVNULL)
        await_count(server, count + WARM_UP_IMAGES)
        ends = sorted(end for (end,) in server.query("SELECT finished_at FROM atlas_analysis"))
        return (ends[-1] - ends[WARM_UP_IMAGES - 1]).total_seconds()


def worker_memory(sheet: Path, count: int, folder: Path) -> Iterator[tuple[int, float]]:
    """The peak megabytes of one worker process within each fifth of the images."""
    with installation(folder, "embedded") as embedded:
        embedded.run("ingest", sheet)
        worker = psutil.Process(embedded.start("worker", "analyses", "--concurrency", 1).pid)
        (child,) = wait_until(worker.children)
        for done in range(count // 5, count + 1, count // 5):
            peak = 0
            while embedded.query(ANALYSED)[0][0] < done:
                peak = max(peak, child.memory_info().rss)
                time.sleep(0.1)
            yield done, peak / 1e6


def print_throughput(images: str, count: int, rounds: int, folder: Path) -> None:
    originals, kind = sorted(samples_folder().glob(IMAGES[images])), IMAGES[images].partition("/")[0]
    write = write_copies if kind == "tissue" else write_field_copies
    sheet, warm_up = (
        write(originals, folder / "many", count),
        write(originals, folder / "few", WARM_UP_IMAGES),
    )
    seconds_to_analyze(kind, warm_up, folder, 2)
    roads: dict[str, Callable[[int], float]] = {
        "`analyze --features`": partial(seconds_to_analyze, kind, sheet, folder),
        "`upload`, embedded": partial(seconds_to_upload, sheet, warm_up, count, folder, "embedded"),
        "`upload`, server": partial(seconds_to_upload, sheet, warm_up, count, folder, "server"),
        "Workers on a backlog, server": partial(seconds_of_backlog, sheet, warm_up, count, folder),
    }
    # Each round takes every road in turn, so that a slow spell of the machine falls on all alike.
    rates = np.array(
        [[[count / seconds(jobs) for jobs in (1, 2)] for seconds in roads.values()] for _ in range(rounds)]
    )
    one, two = rates[..., 0], rates[..., 1]
    print("| Road | Images a second, one process | Two processes | Two against one | Share of `analyze` |")
    print("|---|--:|--:|--:|--:|")
    for place, road in enumerate(roads):
        figures = (column[:, place] for column in (one, two, two / one, two / two[:, :1]))
        print(f"| {road} | {' | '.join(map(median_and_range, figures))} |", flush=True)


def median_and_range(values: np.ndarray) -> str:
    return f"{np.median(values):.2f} ({values.min():.2f} to {values.max():.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times upload, queue and database against analyze.")
    parser.add_argument("--images", choices=IMAGES, default="cores", help="the samples for the throughput")
    parser.add_argument("--count", type=int, default=200, help="how many of them")
    parser.add_argument("--watched", type=int, default=2000, help="425 px cores for the memory")
    parser.add_argument("--rounds", type=int, default=3, help="how often to time each road")
    given = parser.parse_args()
    print(describe_machine().replace(", one thread used", ""), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if given.count:
            print_throughput(given.images, given.count, given.rounds, folder)
        if given.watched:
            small = write_copies(
                sorted(samples_folder().glob(IMAGES["small-cores"])), folder / "small", given.watched
            )
            print("\n| Images done | The worker's peak MB |\n|---|---|")
            for done, megabytes in worker_memory(small, given.watched, folder):
                print(f"| {done:,} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
