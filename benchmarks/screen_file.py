"""Times `markerlens screen --scores` on a simulated table the size of the Atlas, up to the finished report.

python -m benchmarks.screen_file
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from atlas.files.tables.writing import write_csv
from benchmarks.command_timing import time_call, time_command
from benchmarks.machine import describe_machine
from benchmarks.simulated_scores import simulate_scores


def measure(proteins: int, folder: Path) -> str:
    """A row of the table. Copying the file through pandas shows what this machine needs just to move it."""
    source, out = folder / f"{proteins}.csv", folder / str(proteins)
    scores = simulate_scores(proteins=proteins, moved_share=0.02)
    write_csv(scores.drop(columns="truth"), source)
    runs = [time_command(["screen", "--scores", source, "--out", out]) for _ in range(2)]
    screen = min(runs, key=lambda timing: timing.seconds)
    copy = time_call(lambda: pd.read_csv(source).to_csv(folder / "copy.csv", index=False))
    return (
        f"| {proteins:,} | {len(scores):,} | {screen.seconds:.1f} | {screen.peak_megabytes:.0f} "
        f"| {(out / 'report.html').stat().st_size / 1e6:.1f} | {screen.seconds / copy:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a screen of a simulated score file.")
    parser.add_argument("--proteins", type=int, nargs="+", default=[1500, 15_000])
    sizes = parser.parse_args().proteins
    print(f"{describe_machine()}\n")
    print("| Proteins | Image scores | CPU seconds | Peak MB | Report MB | Times a pandas copy |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for proteins in sizes:
            print(measure(proteins, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
