"""`analyze tissue --jobs 1 --features`, less start-up, against the scikit-image and SciPy reference."""

import argparse
import tempfile
from functools import partial

from benchmarks.command_timing import time_analysis, time_call, time_command
from benchmarks.machine import describe_machine, samples_folder
from benchmarks.tissue_reference import core_job

CORES = {
    (512, "Ki-67 crop"): "ki67/34_3.png",
    (3000, "little stain"): "atlas-cores/140923_A_9_5.jpg",
    (3000, "heavy stain"): "atlas-cores/7921_A_1_1.jpg",
    (5468, "HER2 3+"): "her2-cores/3_a1f1510c.jpg",
}
COPIES = {512: 41, 3000: 11, 5468: 5}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=list(COPIES), choices=COPIES, metavar="PX")
    sides = parser.parse_args().sides
    print(f"{describe_machine()}. CPU seconds per image.\n")
    print("| Image | Reference | Markerlens | Times as fast | Peak memory, MB | With start-up |")
    print("|---|---:|---:|---:|---:|---:|")
    for (side, kind), name in CORES.items():
        if side not in sides:
            continue
        path = samples_folder() / "tissue" / name
        ours = time_analysis("tissue", [path], copies=COPIES[side])
        with tempfile.TemporaryDirectory() as out:
            alone = time_command(["analyze", "tissue", path, "--out", out, "--features"])
        reference = time_call(partial(core_job, path), repeats=2)
        print(
            f"| {side} px, {kind} | {reference:.2f} | {ours.seconds:.3f} | {reference / ours.seconds:.1f} "
            f"| {ours.peak_megabytes:.0f} | {alone.seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
