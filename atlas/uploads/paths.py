"""Paths inside an upload. They are keys to its files, and never reach a file system."""

import posixpath
import re
import unicodedata
from pathlib import PurePath, PurePosixPath

from atlas.errors import InputError, LimitError
from atlas.uploads.limits import MAX_PATH_LENGTH

TOP = PurePosixPath()
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def inner_path(name: str | PurePath, *, start: PurePosixPath = TOP) -> PurePosixPath:
    """`name` as seen from the folder `start`, in one spelling. Refuses a path that leaves the upload."""
    text = unicodedata.normalize("NFC", str(name)).replace("\\", "/")
    if len(text) > MAX_PATH_LENGTH:
        raise LimitError(f"the path {text[:50]!r}… is longer than the limit of {MAX_PATH_LENGTH} characters")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(f"the path {text!r} holds a control character")
    path = PurePosixPath(posixpath.normpath(posixpath.join(start, text)))
    if _ABSOLUTE.match(text) or path.parts[:1] == ("..",):
        raise InputError(f"the path {text} leads outside the upload: paths start at the sheet's folder")
    return path


def is_hidden(path: PurePosixPath) -> bool:
    """What macOS and Office leave beside people's files."""
    return "__MACOSX" in path.parts or path.name.startswith((".", "~$"))
