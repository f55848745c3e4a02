"""Files as they arrive, loose or in ZIP archives."""

import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any, BinaryIO, cast

from atlas.errors import InputError, LimitError
from atlas.files.local import hash_stream, window
from atlas.files.uploads import limits
from atlas.files.uploads.limits import TOP, inner_path, is_hidden, size_text

IN_MEMORY_BYTES = 16 << 20
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class Incoming:
    """A received file. `open` gives a new stream each time."""

    path: PurePosixPath
    size: int
    open: Callable[[], BinaryIO]


def incoming(file: Any, *, path: str = "") -> Incoming:
    """A Django UploadedFile. Requests carry no folders, so `path` may say where it belongs."""
    return Incoming(inner_path(path or file.name or ""), file.size, partial(window, file, size=file.size))


def unpack(
    files: Iterable[Incoming], *, most_bytes: int | None = limits.MAX_UNPACKED_BYTES
) -> list[Incoming]:
    """Each file once, with archives replaced by their members. Only the archives' listings are read."""
    found: dict[PurePosixPath, Incoming] = {}
    unpacked_bytes = 0
    for upload in files:
        members = _members(upload)
        unpacked_bytes += sum(member.size for member in members)
        if most_bytes and unpacked_bytes > most_bytes:
            raise LimitError(
                f"{upload.path} brings the unpacked size over the limit of "
                f"{size_text(most_bytes)} a request: send it in parts"
            )
        for file in members:
            first = found.setdefault(file.path, file)
            if first is not file and checksum(first) != checksum(file):
                raise InputError(
                    f"Two different files are named {file.path}: send them in a ZIP that keeps their folders"
                )
    return [file for file in found.values() if file.path != TOP and not is_hidden(file.path)]


def checksum(file: Incoming) -> str:
    with file.open() as stream:
        return hash_stream(stream)


class _Archive(io.BufferedReader):
    """Refuses an archive whose listing alone is too large, before it is read into memory."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > limits.MAX_ARCHIVE_FILES * limits.MAX_PATH_LENGTH:
            raise _too_many_files("The archive")
        return super().read(size)


def _too_many_files(name: object) -> LimitError:
    return LimitError(f"{name} holds more than the limit of {limits.MAX_ARCHIVE_FILES:,} files: split it")


def _members(file: Incoming) -> list[Incoming]:
    stream = _Archive(cast(io.RawIOBase, file.open()))
    if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06") or file.path.suffix.lower() == ".xlsx":
        stream.close()
        return [file]
    try:
        archive = zipfile.ZipFile(stream)
    except _DAMAGED as error:
        raise InputError(f"{file.path} is a damaged or cut-off ZIP: {error}") from error
    if "[Content_Types].xml" in archive.NameToInfo:  # A workbook is a ZIP too.
        return [file]
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if len(members) > limits.MAX_ARCHIVE_FILES:
        raise _too_many_files(file.path)
    size = sum(member.file_size for member in members)
    if size > limits.ANY_RATIO_BYTES + limits.MAX_PACKING_RATIO * file.size:
        raise LimitError(
            f"{file.path} unpacks to {size_text(size)}, over the limit of {limits.MAX_PACKING_RATIO} "
            "times its own size: send its files unpacked"
        )
    listed = []
    for member in members:
        if member.flag_bits & _ENCRYPTED:
            raise InputError(f"{file.path} is password-protected")
        # Other methods unpack a block whole, whatever size the listing claims.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{file.path} is not packed by the usual Deflate method: pack it again")
        try:
            path = inner_path(_name(member))
        except InputError as error:
            raise InputError(f"{file.path}: {error}") from error
        listed.append(Incoming(path, member.file_size, partial(_extract, archive, member)))
    return listed


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write names in UTF-8 without saying so."""
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    copy = io.BytesIO() if member.file_size <= IN_MEMORY_BYTES else tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with archive.open(member) as packed:
            shutil.copyfileobj(packed, copy, 1 << 20)
    except _DAMAGED as error:
        copy.close()
        raise InputError(f"{_name(member)} is damaged in its ZIP: {error}") from error
    copy.seek(0)
    return cast(BinaryIO, copy)
