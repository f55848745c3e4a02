"""Files on this machine: their paths and their errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
