"""Detects a file's type from its content, and loads it as one batch."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from atlas.catalog.vocabulary import release_in_name, release_rank
from atlas.errors import InputError
from atlas.files.sheets.sheet import NotASheetError, read_sheet
from atlas.files.sheets.sources import FolderSource, files_under
from atlas.files.tables.reading import read_table
from atlas.files.tables.rows import fold_title, numbered_rows
from atlas.ingest.batches import BatchWriter, Outcome, settle_batches
from atlas.ingest.hpa.genes import load_xml
from atlas.ingest.hpa.tables import load_table, table_kind
from atlas.ingest.sheets.loading import load_sheet
from atlas.models import Batch
from atlas.work.progress import Progress, no_progress, part_of
from imaging.io import IMAGE_ENDINGS

LOADED_ENDINGS = (".xml", ".xsd", ".csv", ".tsv", ".txt", ".xlsx", ".zip", ".gz")
PEEKED_BYTES = 1 << 16
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


class UnknownContentError(InputError):
    """The file is neither Atlas data nor a sample sheet."""


def ingest_paths(
    paths: Sequence[Path],
    *,
    release: str = "",
    dry_run: bool = False,
    defaults: Mapping[str, str] | None = None,
    progress: Progress = no_progress,
) -> Iterator[BatchWriter]:
    """Yields a batch per file. Atlas files go first, oldest first, so that sheets find their genes."""
    # True for a file that was given by name. One found in a folder is skipped if it is no sheet.
    inside = (file for path in paths if path.is_dir() for file in files_under(path))
    found = dict.fromkeys(filter(_is_loadable, inside), False)
    found |= {path: True for path in paths if not path.is_dir()}
    if not found:
        raise InputError(f"There is no Atlas file or sample sheet in {', '.join(map(str, paths))}")
    if not dry_run:
        settle_batches()
    sheets = []
    for done, path in enumerate(sorted(found, key=lambda path: release_rank(release_in_name(path.name)))):
        reading = part_of(progress, done / len(found), (done + 1) / len(found))
        writer = BatchWriter.start(Batch.Kind.ATLAS_XML, path.name, dry_run=dry_run)
        try:
            with writer.loading(), io.BufferedReader(_ProgressFile(path, reading), PEEKED_BYTES) as stream:
                load_atlas_file(writer, stream, name=path.name, release=release)
        except UnknownContentError:
            sheets.append(path)
            writer.delete_if_unchanged()
            continue
        except (InputError, OSError) as error:
            writer.record(path.name, Outcome.FAILED, getattr(error, "strerror", None) or str(error))
        yield _finished(writer)
    for path in sheets:
        writer = BatchWriter.start(Batch.Kind.SHEET, path.name, dry_run=dry_run)
        try:
            if path.name.lower().endswith(IMAGE_ENDINGS):
                raise NotASheetError(
                    f"{path.name} is an image: list it in a sample sheet, and load the sheet"
                )
            with writer.loading():
                with path.open("rb") as stream:
                    sheet = read_sheet(stream, name=path.name).with_defaults(defaults or {})
                load_sheet(writer, sheet, FolderSource(path.parent), progress=progress)
        except NotASheetError as error:
            writer.record(path.name, Outcome.FAILED if found[path] else Outcome.SKIPPED, str(error))
        except InputError as error:
            writer.record(path.name, Outcome.FAILED, str(error))
        yield _finished(writer)


def _is_loadable(path: Path) -> bool:
    return path.name.lower().endswith(LOADED_ENDINGS) and not path.name.lower().endswith(IMAGE_ENDINGS)


class _ProgressFile(io.FileIO):
    """Reports how far it has been read, since the bulk XML takes hours."""

    def __init__(self, path: Path, progress: Progress) -> None:
        super().__init__(path)
        self._progress, self._size, self._activity = progress, path.stat().st_size, f"Loading {path.name}"

    def readinto(self, buffer: Any) -> int:
        self._progress(self.tell() / max(self._size, 1), self._activity)
        return super().readinto(buffer)


def _finished(writer: BatchWriter) -> BatchWriter:
    writer.finish()
    writer.delete_if_unchanged()
    return writer


def load_atlas_file(writer: BatchWriter, stream: IO[bytes], *, name: str, release: str = "") -> None:
    """Loads XML or a table, plain, gzipped or zipped. Raises UnknownContentError for anything else."""
    with unpacked(stream) as members:
        loaded = [_load_member(writer, member, name, release) for member in members]
    if not any(loaded):
        raise UnknownContentError(f"{name} is neither the Atlas's XML nor one of its tables")


def _load_member(writer: BatchWriter, stream: IO[bytes], name: str, release: str) -> bool:
    start = _peek(stream, PEEKED_BYTES)
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        load_xml(writer, stream, name=name, release=release)
        return True
    kind = _table_kind_of(stream, name)
    if kind is None:
        return False
    stream.seek(0)
    writer.set_kind(Batch.Kind.ATLAS_TABLE)
    table = read_table(stream, name=name, header_has=("gene", "gene_name"))
    load_table(writer, table, kind=kind, name=name, release=release or release_in_name(name))
    return True


def check_table(stream: IO[bytes]) -> None:
    """Raises InputError unless the file, or one archived in it, starts like an Atlas table."""
    with unpacked(stream) as members:
        if not any(_table_kind_of(member, "table") for member in members):
            raise UnknownContentError("the file is not one of the Atlas's tables")


def _table_kind_of(stream: IO[bytes], name: str) -> str | None:
    start = _peek(stream, PEEKED_BYTES)
    # Of a long text file, the first lines are enough to tell.
    is_long_text = len(start) == PEEKED_BYTES and not start.startswith(b"PK") and b"\0" not in start
    top = io.BytesIO(start[: start.rfind(b"\n")]) if is_long_text else stream
    try:
        _, header = next(numbered_rows(top, name=name, header_has=("gene", "gene_name")))
    except InputError:
        return None  # The sheet reader tries next, and reports what is wrong.
    return table_kind([fold_title(title) for title in header])


@contextmanager
def unpacked(stream: IO[bytes]) -> Iterator[Iterator[IO[bytes]]]:
    """The file itself, or the files archived in it. Damage found inside the block raises InputError."""
    try:
        yield _members(stream)
    except _DAMAGED as error:
        raise InputError(f"the archive is damaged or cut off: {error}") from error


def _members(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    start = _peek(stream, 4)
    archive = zipfile.ZipFile(stream) if start == b"PK\x03\x04" else None
    if start.startswith(b"\x1f\x8b"):
        yield cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    elif archive and "[Content_Types].xml" not in archive.namelist():  # A workbook is a ZIP too.
        for member in archive.infolist():
            name = PurePosixPath(member.filename).name.lower()
            if name.endswith((".tsv", ".csv", ".xml")) and not name.startswith("."):
                if member.flag_bits & 1:
                    raise InputError("the archive is password-protected")
                try:
                    yield archive.open(member)
                except NotImplementedError as error:  # Windows packs large files with Deflate64.
                    raise InputError("the archive's compression cannot be read: unpack it first") from error
    else:
        stream.seek(0)
        yield stream


def _peek(stream: IO[bytes], size: int) -> bytes:
    start = stream.read(size)
    stream.seek(0)
    return start
