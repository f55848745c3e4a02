"""Files on this machine: paths, errors, hashes, and not overwriting an input."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from atlas.errors import InputError
from imaging.errors import ImageError

type StrPath = str | os.PathLike[str]


def to_path(path: StrPath) -> Path:
    """With `~` expanded, since no shell has done so for a Python caller."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser fails on a name such as ~$sheet)


def describe_os_error(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Lets a caller catch every failure that it can act on as a MarkerlensError."""
    try:
        yield
    except OSError as error:
        raise InputError(describe_os_error(error)) from error
    except ImageError as error:
        raise InputError(str(error)) from error


def protect_inputs(inputs: Iterable[Path | str | None], out: Path, names: Iterable[str]) -> None:
    """Refuses to overwrite an input. `names` are the files and folders that will be written in `out`."""
    written = [out / name for name in names if (out / name).exists()]
    given = (Path(path) for path in set(inputs) if path and written)
    for path in filter(os.path.exists, given):
        if any(part.samefile(target) for part in (path, *path.resolve().parents) for target in written):
            raise InputError(
                f"The results would overwrite {path}, which is an input: choose another output folder"
            )


def hash_stream(stream: BinaryIO) -> str:
    """The SHA-256 of the whole stream."""
    stream.seek(0)
    return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


class _Window(io.RawIOBase):
    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self._stream, self._start, self._size, self._position = stream, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        self._stream.seek(self._start + self._position)
        data = self._stream.read(min(len(buffer), self._size - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def window(stream: IO[bytes], *, start: int = 0, size: int) -> BinaryIO:
    """A part of a stream, as a file of its own. Closing it leaves the stream open."""
    return cast(BinaryIO, io.BufferedReader(_Window(stream, start, size), buffer_size=4096))
