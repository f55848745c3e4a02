"""`analyze fields --jobs 1 --features`, less start-up, against the scikit-image and mahotas reference."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import field_reference
from benchmarks.command_timing import time_analysis, time_call, time_command
from benchmarks.machine import describe_machine, samples_folder
from imaging.fluorescence.analysis import analyze_field

# Each size's sparse and crowded field, by the start of its name among the samples.
FIELDS = {
    (512, "sparse"): "small/000a9596",
    (512, "crowded"): "small/28d2377e",
    (2048, "sparse"): "full/5c27f04c",
    (2048, "usual"): "full/000a6c98",
    (2048, "crowded"): "full/f0ac7116",
    (3072, "sparse"): "full/a7faf0b4",
    (3072, "crowded"): "full/f0ac7116",
}


def channel_files(stem: Path) -> list[Path]:
    return [Path(f"{stem}_{colour}.png") for colour in field_reference.COLOURS]


def cases(scratch: Path) -> Iterator[tuple[int, str, Path]]:
    """The side, crowding and file stem of each case. A field that is too small is extended by mirroring."""
    for (side, crowding), start in FIELDS.items():
        (protein,) = (samples_folder() / "fields").glob(f"{start}*_green.png")
        stem = protein.with_name(protein.name.removesuffix("_green.png"))
        planes = field_reference.read_field(stem)
        if missing := side - len(planes["green"]):
            stem = scratch / f"mirrored-{side}"
            for plane, path in zip(planes.values(), channel_files(stem), strict=True):
                Image.fromarray(np.pad(plane, (0, missing), "reflect")).save(path)
        yield side, crowding, stem


def count_cells(stem: Path) -> int:
    with ExitStack() as stack:
        files = {path.name: stack.enter_context(path.open("rb")) for path in channel_files(stem)}
        return len(analyze_field(files).cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[512, 2048, 3072], metavar="PX")
    sides = parser.parse_args().sides
    print(f"{describe_machine()}. CPU seconds per field.\n")
    print("| Field | Cells | Reference | Markerlens | Times as fast | Peak memory, MB | With start-up |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for side, crowding, stem in cases(Path(scratch)):
            if side not in sides:
                continue
            files, is_small = channel_files(stem), side == 512
            cells = count_cells(stem)
            ours = time_analysis("fields", files, copies=41 if is_small else 21)
            alone = time_command(["analyze", "fields", *files, "--out", Path(scratch, "out"), "--features"])
            job = partial(field_reference.field_job, stem, 0.25 if is_small else 1)
            reference = time_call(job, repeats=2)
            print(
                f"| {side} px, {crowding} | {cells} | {reference:.2f} | {ours.seconds:.3f} "
                f"| {reference / ours.seconds:.1f} | {ours.peak_megabytes:.0f} | {alone.seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
