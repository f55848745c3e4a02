"""How fast a server accepts cores, and whether its memory grows with them: `python -m benchmarks.upload`.

The cores are the real 3000 px samples, each made a file of its own by a JPEG comment. The clock runs from the
first byte until the batch is loaded, while one worker analyses what has arrived.
"""

import argparse
import re
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import httpx
import psutil

from benchmarks.machine import describe_machine, samples_folder
from tests.support.installation import Installation
from tests.support.servers import free_port, is_listening, wait_until

Sender = Callable[[Installation, httpx.Client, Path], None]


def write_study(folder: Path, cores: int) -> None:
    """The images and their sheet, and the same as a ZIP."""
    samples = [path.read_bytes() for path in sorted((samples_folder() / "tissue/atlas-cores").glob("*.jpg"))]
    rows = ["image,gene,antibody,condition,tissue,patient"]
    folder.mkdir()
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for number, jpeg in zip(range(cores), cycle(samples), strict=False):
            name = f"{number}.jpg"
            (folder / name).write_bytes(jpeg[:2] + b"\xff\xfe\0\x0a" + b"%08d" % number + jpeg[2:])
            archive.write(folder / name, name)
            condition = "normal" if number % 20 < 5 else "cancer"
            rows.append(f"{name},GENE{number // 20},Ab1,{condition},colon,P{number % 20}")
        (folder / "sheet.csv").write_text("\n".join(rows))
        archive.write(folder / "sheet.csv", "sheet.csv")


def by_client(installation: Installation, http: httpx.Client, study: Path) -> None:
    token = http.headers["Authorization"].split()[1]
    installation.run("upload", study / "sheet.csv", "--url", http.base_url, "--token", token)


def as_one_zip(installation: Installation, http: httpx.Client, study: Path) -> None:
    with study.with_suffix(".zip").open("rb") as archive:
        batch = http.post("uploads/", files={"files": archive}, timeout=600).raise_for_status().json()
    wait_until(lambda: http.get(batch["url"]).json()["state"] != "loading", seconds=600)


def peak_megabytes(process: psutil.Process) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(peak[1]) * 1024 / 1e6 if peak else float("nan")


def measure(send: Sender, study: Path, cores: int) -> str:
    with tempfile.TemporaryDirectory() as home:
        installation, port = Installation(home), free_port()
        try:
            web = psutil.Process(
                installation.start("serve", "--port", port, "--jobs", 1, stdout=subprocess.DEVNULL).pid
            )
            wait_until(lambda: is_listening(port))
            http = installation.client(f"http://127.0.0.1:{port}/api/v1/")
            wait_until(lambda: not http.get("jobs/", params={"state": "pending"}).json()["results"])
            loaders = [child for child in web.children(recursive=True) if "jobs" in child.cmdline()]
            busy = -sum(sum(process.cpu_times()[:2]) for process in (web, *loaders))
            start = time.perf_counter()
            send(installation, http, study)
            seconds = time.perf_counter() - start
            busy += sum(sum(process.cpu_times()[:2]) for process in (web, *loaders))
            counts = http.get("batches/").json()["results"][0]["counts"]
            if counts != {"added": cores}:
                raise SystemExit(f"The upload gave {counts}")
            return (
                f"{cores:,} | {seconds:.1f} | {cores / seconds:.0f} | {1000 * busy / cores:.0f} | "
                f"{peak_megabytes(web):.0f} | {max(map(peak_megabytes, loaders)):.0f}"
            )
        finally:
            installation.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, nargs="+", default=[100, 1000])
    sizes = parser.parse_args().cores
    print(describe_machine(), end="\n\n")
    print("| Sent | Cores | Seconds | Cores a second | Server CPU ms a core | Web peak MB | Loader peak MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for cores in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            study = Path(scratch, "study")
            write_study(study, cores)
            for name, send in (("by `markerlens upload`", by_client), ("as one ZIP", as_one_zip)):
                print(f"| {name} | {measure(send, study, cores)} |", flush=True)


if __name__ == "__main__":
    main()
