"""Times `markerlens ingest` on the Atlas's tables and XML, on SQLite, and shows its memory on bulk XML.

Run it as `python -m benchmarks.atlas_ingest`.
"""

import gzip
import os
import re
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.command_timing import time_command
from benchmarks.machine import describe_machine, samples_folder

TABLE_TARGET_SECONDS = 60
GENE_TARGET_SECONDS = 0.5
FEW_GENES, MANY_GENES, STREAMED_GENES = 10, 100, 1000


def main() -> None:
    atlas = samples_folder() / "atlas"
    gene = (atlas / "xml" / "v18_ENSG00000134057_CCNB1.xml").read_bytes()
    print(describe_machine(), end="\n\n")
    print_tables(sorted((atlas / "tsv").glob("v23_*.tsv.zip")))
    print_xml(gene)


def print_tables(tables: list[Path]) -> None:
    rows = sum(count_rows(path) for path in tables)
    print(f"| Release 23 tables, {rows:,} rows | Seconds | CPU seconds | Peak MB | Target, seconds |")
    print("|---|---|---|---|---|")
    with new_home():
        for case in ("Into a new home, with start-up and migration", "Again, changing nothing"):
            start = time.perf_counter()
            timing = time_command(["ingest", *tables])
            figures = (
                f"{time.perf_counter() - start:.1f} | {timing.seconds:.1f} | {timing.peak_megabytes:.0f}"
            )
            print(f"| {case} | {figures} | {TABLE_TARGET_SECONDS} |")


def print_xml(gene: bytes) -> None:
    print(f"\n| Copies of CCNB1's XML ({len(gene) / 1e6:.2f} MB) | Unpacked MB | CPU seconds | Peak MB |")
    print("|---|---|---|---|")
    seconds = {}
    for count, options in (
        (FEW_GENES, []),
        (MANY_GENES, []),
        (FEW_GENES, ["--dry-run"]),
        (STREAMED_GENES, ["--dry-run"]),
    ):
        with new_home() as folder:
            write_bulk(folder / "bulk.xml.gz", gene, count)
            timing = time_command(["ingest", folder / "bulk.xml.gz", *options])
        seconds.setdefault(count, timing.seconds)
        case = f"{count:,} genes, {'read only' if options else 'stored'}"
        print(
            f"| {case} | {count * len(gene) / 1e6:.0f} | {timing.seconds:.1f} | {timing.peak_megabytes:.0f} |"
        )
    each = (seconds[MANY_GENES] - seconds[FEW_GENES]) / (MANY_GENES - FEW_GENES)
    print(f"\nEach further gene stored: {each:.2f} CPU seconds (target {GENE_TARGET_SECONDS}).")


@contextmanager
def new_home() -> Iterator[Path]:
    """A scratch folder, in which the commands of this process keep their state."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MARKERLENS_HOME"] = str(Path(folder, "home"))
        for server in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(server, None)
        yield Path(folder)


def count_rows(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(archive.read(name).count(b"\n") - 1 for name in archive.namelist())


def write_bulk(path: Path, gene: bytes, count: int) -> None:
    """Each copy is a gene of its own with antibodies of its own, so that all its rows are new."""
    start, end = gene.index(b"<entry"), gene.rindex(b"</entry>") + len(b"</entry>")
    with gzip.open(path, "wb", compresslevel=1) as bulk:
        bulk.write(gene[:start])
        for number in range(count):
            entry = gene[start:end].replace(b"ENSG00000134057", b"ENSG%011d" % number)
            bulk.write(re.sub(rb'(<antibody id="\w+)', rb"\1-%d" % number, entry))
        bulk.write(gene[end:])


if __name__ == "__main__":
    main()
