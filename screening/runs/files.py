"""A run's files. Its long tables are packed so that one protein's rows can be read without the rest.

A packed file is an ordinary gzipped CSV: the header and each protein are members of one gzip stream.
"""

import csv
import gzip
import io
import re
import shutil
import zlib
from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from atlas.files.tables.values import original_text
from screening.models import Result, ScreenRun

INPUTS = "inputs.csv.gz"
PATIENTS = "patients.csv.gz"
HEADER_BYTES = 2048
_ROW = re.compile(rb'(?:[^"\n]++|"[^"]*+")*+\n')  # A quoted cell may hold a line break.

type Span = tuple[int, int]


class Packed(NamedTuple):
    """The file, and each gene's start and length in it."""

    data: bytes
    spans: dict[str, Span]


def pack_by_gene(table: bytes, genes: pd.Series) -> Packed:
    """`table` is CSV with a row for each of `genes`. A gene's rows must be adjacent."""
    lines = iter(_ROW.findall(table))
    packed, spans = bytearray(gzip.compress(next(lines), mtime=0)), {}
    for gene, rows in groupby(genes.tolist()):
        member = gzip.compress(b"".join(islice(lines, len(list(rows)))), compresslevel=3, mtime=0)
        spans[gene] = (len(packed), len(member))
        packed += member
    return Packed(bytes(packed), spans)


def read_whole(run: ScreenRun, name: str) -> bytes:
    # `gzip.decompress` copies the rest of the file after each member, which takes quadratic time.
    with run.file(name).open() as stream, gzip.open(stream) as unpacked:
        return unpacked.read()


def read_spans(run: ScreenRun, name: str, spans: Sequence[Span]) -> bytes:
    """The CSV of the header and these spans."""
    with run.file(name).open() as stream:
        parts = [zlib.decompressobj(wbits=31).decompress(stream.read(HEADER_BYTES))]
        for start, length in sorted(spans):
            stream.seek(start)
            parts.append(gzip.decompress(stream.read(length)))
    return b"".join(parts)


def rows_behind(result: Result, name: str) -> list[dict[str, str]]:
    """The protein's rows of INPUTS or PATIENTS, as they were when the run was made."""
    text = read_spans(result.run, name, [result.spans[name]] if name in result.spans else []).decode()
    rows = csv.DictReader(io.StringIO(text, newline=""))
    return [{column: original_text(cell) for column, cell in row.items()} for row in rows]


def export_run(run: ScreenRun, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in run.file_names():
        with run.file(name).open() as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)
