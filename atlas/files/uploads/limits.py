"""The limits on an upload, and its paths, which only identify its files and never reach a file system.

The limits on pixels and rows are those of the image and sheet readers.
"""

import posixpath
import re
import unicodedata
from pathlib import PurePath, PurePosixPath

from atlas.errors import InputError, LimitError

MAX_FILE_BYTES = 1 << 30
MAX_SHEET_BYTES = 32 << 20
MAX_REQUEST_BYTES = 4 << 30
MAX_REQUEST_FILES = 10_000
MAX_ARCHIVE_FILES = 100_000
MAX_UNPACKED_BYTES = 8 << 30
# Past its first 256 MB, an archive may unpack to this many times its own size.
MAX_PACKING_RATIO = 200
ANY_RATIO_BYTES = 256 << 20
MAX_PATH_LENGTH = 500

TOP = PurePosixPath()
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def size_text(size: int) -> str:
    return f"{size / (1 << 30):.3g} GB" if size >= 1 << 30 else f"{size / (1 << 20):.3g} MB"


def inner_path(name: str | PurePath, *, start: PurePosixPath = TOP) -> PurePosixPath:
    """The normalised path of `name`, relative to `start`. Refuses a path that leaves the upload."""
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
    """Whether it is one of the helper files that macOS and Office create."""
    return "__MACOSX" in path.parts or path.name.startswith((".", "~$"))
