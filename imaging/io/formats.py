"""Reads images and label masks. To add a format, write an `ImageReader` and add a row to `FORMATS`."""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import imagecodecs
import numpy as np

from imaging.errors import ImageError
from imaging.io.jpeg_png import JpegReader, PngReader
from imaging.io.picture import ImageHeader, ImageReader, ImageTooLargeError, Picture, check_sides
from imaging.io.tiff import TiffReader


@dataclass(frozen=True)
class ImageFormat:
    """A file is of this format if it starts with one of the `signatures`, whatever its name.

    `endings` are those of its file names, and `extension` is the one that it is stored under.
    `reader` takes a rewound stream and the number of channels expected, if that is known.
    """

    name: str
    signatures: tuple[bytes, ...]
    endings: tuple[str, ...]
    extension: str
    reader: Callable[[BinaryIO, int | None], ImageReader]


_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
FORMATS = (
    ImageFormat("JPEG", (b"\xff\xd8\xff",), (".jpg", ".jpeg"), ".jpg", JpegReader),
    ImageFormat("PNG", (b"\x89PNG\r\n\x1a\n",), (".png",), ".png", PngReader),
    ImageFormat("TIFF", _TIFF_SIGNATURES, (".tif", ".tiff", ".ome.tif", ".ome.tiff"), ".tif", TiffReader),
)
# Images that have no reader. Their files are reported as failed, not skipped.
_OTHER_ENDINGS = (".bmp", ".czi", ".gif", ".lif", ".mrxs", ".nd2", ".ndpi", ".oib", ".svs", ".vsi", ".webp")

EXTENSIONS = {row.name: row.extension for row in FORMATS}
FORMAT_NAMES = f"{', '.join(row.name for row in FORMATS[:-1])} or {FORMATS[-1].name}"
IMAGE_ENDINGS = tuple(
    ending + gzipped
    for endings in (*(row.endings for row in FORMATS), _OTHER_ENDINGS)
    for ending in endings
    for gzipped in ("", ".gz")
)
MAX_UNPACKED_BYTES = 512 * 2**20

_GZIP = b"\x1f\x8b"
_APPLE_DOUBLE = b"\0\x05\x16\x07"  # The "._name.png" that macOS leaves beside a file.
_SIGNATURE_BYTES = max(len(signature) for row in FORMATS for signature in row.signatures)
_GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
# What Pillow, tifffile and imagecodecs raise on malformed data.
_DECODING_ERRORS = (
    ArithmeticError,
    AssertionError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def strip_ending(name: str) -> str:
    """The file name without its longest image ending: "a1.ome.tif.gz" gives "a1"."""
    length = max((len(ending) for ending in IMAGE_ENDINGS if name.lower().endswith(ending)), default=0)
    return name[: len(name) - length] or name


def looks_like_image(name: str, stream: BinaryIO) -> bool:
    """Whether the content or the name is an image's. The name counts so that a damaged image is reported."""
    start = _first_bytes(stream)
    if start.startswith(_APPLE_DOUBLE):
        return False
    if name.lower().endswith(IMAGE_ENDINGS):
        return True
    if start.startswith(_GZIP):
        try:
            start = gzip.GzipFile(fileobj=stream, mode="rb").read(_SIGNATURE_BYTES)
        except _GZIP_ERRORS:
            return False
        finally:
            stream.seek(0)
    return _format_of(start) is not None


def inspect_image(stream: BinaryIO) -> ImageHeader:
    """The format and size, after checking the limits and that the file is complete. Decodes no pixels."""
    with open_image(stream) as (image_format, reader):
        return ImageHeader(image_format.name, image_format.extension, reader.width, reader.height)


def read_image(stream: BinaryIO, *, channels: int | None = None) -> Picture:
    """The pixels and metadata. A z-stack becomes its maximum intensity projection.

    `channels` is the number expected. It decides whether the pages of a TIFF that names no axes are
    channels or depth.
    """
    with open_image(stream, channels) as (_, reader):
        return reader.picture()


@contextmanager
def open_image(stream: BinaryIO, channels: int | None = None) -> Iterator[tuple[ImageFormat, ImageReader]]:
    """The format and reader of a checked file. Decoding errors inside the block become ImageError."""
    plain = _gunzip(stream) if _first_bytes(stream).startswith(_GZIP) else stream
    start = _first_bytes(plain)
    if not start:
        raise ImageError("the file is empty")
    image_format = _format_of(start)
    if image_format is None:
        raise ImageError(f"the file is not a {FORMAT_NAMES} image; export it as one of these")
    try:
        reader = image_format.reader(plain, channels)
        check_sides(reader.width, reader.height)
        if not reader.is_complete():
            raise ImageError(f"the {image_format.name} file is cut off; copy or download it again")
        yield image_format, reader
    except _DECODING_ERRORS as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # The disk failed, and the file may be sound.
        raise ImageError(f"the {image_format.name} file is damaged or cut off ({error})") from error
    finally:
        stream.seek(0)


def _first_bytes(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    return start


def _format_of(start: bytes) -> ImageFormat | None:
    return next((row for row in FORMATS if start.startswith(row.signatures)), None)


def _gunzip(stream: BinaryIO) -> BinaryIO:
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


def read_labels(stream: BinaryIO) -> np.ndarray:
    """The (height, width) integer labels of a mask. In a colour image, each colour but black is a label."""
    with open_image(stream) as (_, reader):
        if isinstance(reader, JpegReader):
            raise ImageError("JPEG blurs a mask's labels; save the mask as PNG or TIFF")
        if (indices := reader.palette_indices()) is not None:
            return indices
        picture = reader.picture()
    pixels = picture.pixels
    if picture.projected_planes > 1 or (pixels.shape[2] > 1 and not picture.is_colour):
        raise ImageError("the mask has several planes; save one 2-D label image")
    labels = pixels[..., 0]
    if picture.is_colour and (pixels[..., 1:3] != pixels[..., :1]).any():
        labels = pixels[..., :3] @ np.array([1, 2**16, 2**32])
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels).all() and (labels == np.rint(labels)).all()):
            raise ImageError("the mask holds fractions or NaN; labels must be whole numbers")
        labels = labels.astype(np.int64)
    if labels.min() < 0:
        raise ImageError("the mask holds negative labels; the background must be 0, and objects above it")
    return np.ascontiguousarray(labels)


def encode_labels(labels: np.ndarray) -> bytes:
    """A 16-bit greyscale PNG. Written here because zlib-ng on unfiltered rows is thrice as fast as libpng."""
    if labels.dtype != np.uint16 and not 0 <= labels.min() <= labels.max() <= 0xFFFF:
        raise ValueError("labels must lie between 0 and 65,535")
    height, width = labels.shape
    rows = np.zeros((height, 1 + 2 * width), np.uint8)  # Each row starts with its filter type, 0.
    rows[:, 1:].view(">u2")[:] = labels
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0),
        b"IDAT" + imagecodecs.zlibng_encode(rows, level=2),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
