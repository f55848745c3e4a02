"""Checks the files of a sheet's row, and puts them into storage."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import BinaryIO

from atlas.blobs import hash_stream, store_stream
from atlas.errors import InputError
from atlas.sheets.sheet import SheetRow
from atlas.sheets.sources import FileSource
from imaging.errors import ImageError
from imaging.reading import inspect_image


@dataclass(frozen=True)
class RowFile:
    path: PurePath
    sha256: str
    extension: str


@dataclass(frozen=True)
class RowFiles:
    images: list[RowFile]
    mask: RowFile | None

    def store(self, source: FileSource) -> None:
        for file in filter(None, (*self.images, self.mask)):
            if source.stored_image(file.path) is None:
                with source.open(file.path) as stream:
                    store_stream(stream, extension=file.extension, sha256=file.sha256)


def check_files(row: SheetRow, source: FileSource) -> RowFiles:
    """Reads each header, so that what is no image, or is too large, is refused before it is stored."""
    return RowFiles(
        [_check(path, source) for path in row.files],
        _check(row.mask, source, is_mask=True) if row.mask else None,
    )


def checked_extension(stream: BinaryIO, path: PurePath, *, may_be_outline: bool) -> str:
    """The one to store the file under. Raises ImageError if it is neither an image nor an outline."""
    is_outline = may_be_outline and path.suffix.lower() in (".geojson", ".json")
    return "geojson" if is_outline else inspect_image(stream).extension.lstrip(".")


def _check(path: PurePath, source: FileSource, *, is_mask: bool = False) -> RowFile:
    if stored := source.stored_image(path):
        return RowFile(path, *stored)
    try:
        with source.open(path) as stream:
            extension = checked_extension(stream, path, may_be_outline=is_mask)
            return RowFile(path, hash_stream(stream), extension)
    except (ImageError, OSError) as error:
        raise InputError(f"{path.name}: {getattr(error, 'strerror', None) or error}") from error
