"""Tells a file's format from its first bytes or its name, and unpacks gzip."""

import gzip
import io
import zlib
from typing import BinaryIO

from imaging.errors import ImageError
from imaging.io.picture import ImageTooLargeError

MAX_UNPACKED_BYTES = 512 * 2**20

EXTENSIONS = {"JPEG": ".jpg", "PNG": ".png", "TIFF": ".tif"}
# Formats that are not read, but whose files should be reported rather than passed over.
_OTHER_ENDINGS = (".bmp", ".czi", ".gif", ".lif", ".mrxs", ".nd2", ".ndpi", ".oib", ".svs", ".vsi", ".webp")
_PLAIN_ENDINGS = (".ome.tiff", ".ome.tif", ".tiff", ".tif", ".jpeg", ".jpg", ".png", *_OTHER_ENDINGS)
IMAGE_ENDINGS = (*(f"{ending}.gz" for ending in _PLAIN_ENDINGS), *_PLAIN_ENDINGS)

_SIGNATURES = {
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
}
_GZIP = b"\x1f\x8b"
_APPLE_DOUBLE = b"\0\x05\x16\x07"
_GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


def strip_ending(name: str) -> str:
    ending = next((ending for ending in IMAGE_ENDINGS if name.lower().endswith(ending)), "")
    return name[: len(name) - len(ending)] or name


def looks_like_image(name: str, stream: BinaryIO) -> bool:
    """Whether the content or the name says image: a damaged one is to be reported, not skipped."""
    start = _first_bytes(stream)
    if start.startswith(_APPLE_DOUBLE):  # The "._name.png" that macOS leaves beside a file.
        return False
    if name.lower().endswith(IMAGE_ENDINGS):
        return True
    if start.startswith(_GZIP):
        try:
            start = gzip.GzipFile(fileobj=stream, mode="rb").read(8)
        except _GZIP_ERRORS:
            return False
        finally:
            stream.seek(0)
    return _format_of(start) is not None


def identify(stream: BinaryIO) -> tuple[str, BinaryIO]:
    """The image's format, and a rewound stream of it: the one given, unless that was gzipped."""
    if _first_bytes(stream).startswith(_GZIP):
        stream = _unpack(stream)
    start = _first_bytes(stream)
    if not start:
        raise ImageError("the file is empty")
    image_format = _format_of(start)
    if image_format is None:
        raise ImageError("the file is not a JPEG, PNG or TIFF image; export it as one of these")
    return image_format, stream


def _first_bytes(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(8)
    stream.seek(0)
    return start


def _format_of(start: bytes) -> str | None:
    return next((name for name, signatures in _SIGNATURES.items() if start.startswith(signatures)), None)


def _unpack(stream: BinaryIO) -> BinaryIO:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as packed:
            while block := packed.read(2**22):
                if unpacked.tell() + len(block) > MAX_UNPACKED_BYTES:
                    raise ImageTooLargeError(
                        f"the gzipped file unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB; unpack it first"
                    )
                unpacked.write(block)
    except _GZIP_ERRORS as error:
        raise ImageError(f"the gzipped file is damaged or cut off ({error})") from error
    return unpacked
