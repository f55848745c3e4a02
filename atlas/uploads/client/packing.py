"""Which files on this machine make up an upload."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from atlas.errors import InputError
from atlas.sheets.sheet import Sheet
from atlas.sheets.sources import FolderSource, files_under
from atlas.uploads.incoming import Incoming
from atlas.uploads.parcel import Parcel, is_table, open_parcel
from atlas.uploads.paths import inner_path
from atlas.uploads.source import UploadSource


def pack(paths: Sequence[Path], *, root: Path | None, defaults: Mapping[str, str]) -> Parcel:
    """A sheet alone brings the files that it names. Otherwise the paths are files, folders and ZIPs."""
    if len(paths) == 1 and paths[0].is_file() and is_table(paths[0]):
        return _with_named_files(_absolute(paths[0]), _absolute(root or paths[0].parent), defaults)
    top = _absolute(root or Path(os.path.commonpath([_absolute(_folder_of(path)) for path in paths])))
    found = (file for path in paths for file in (files_under(path) if path.is_dir() else [path]))
    parcel = open_parcel(
        [_local(_absolute(file), top) for file in found],
        defaults=defaults,
        most_bytes=None,
    )
    return replace(parcel, files=_named(parcel))


def _absolute(path: Path) -> Path:
    """Without following links, since a study's folder may hold links to its images."""
    return Path(os.path.normpath(path.absolute()))


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _local(path: Path, root: Path) -> Incoming:
    if not path.is_relative_to(root):
        raise InputError(f"{path} is not inside {root}")
    return Incoming(inner_path(path.relative_to(root)), path.stat().st_size, lambda: path.open("rb"))


def _with_named_files(sheet_path: Path, root: Path, defaults: Mapping[str, str]) -> Parcel:
    """Nothing outside `root` is sent, whatever the sheet says."""
    parcel = open_parcel([], sheet=_local(sheet_path, root), defaults=defaults)
    source = FolderSource(sheet_path.parent)
    folders = {path.parent for path in _named_paths(parcel.sheet, source)}
    places = {_absolute(source.root / folder) for folder in folders}
    files = [
        _local(file, root)
        for place in sorted(places)
        if place.is_relative_to(root)
        for file in sorted(place.iterdir())
        if file.is_file() and not is_table(file)
    ]
    return replace(parcel, files=_named(replace(parcel, files=files)))


def _named(parcel: Parcel) -> list[Incoming]:
    """The files that the sheet names; all of them, if a row would read otherwise without its neighbours."""

    def located(files: list[Incoming]) -> list[PurePosixPath]:
        source = UploadSource({file.path: file.open for file in files}, parcel.sheet, parcel.sheet_file.path)
        return [source.locate(path) for path in _named_paths(parcel.sheet, source)]

    wanted = located(parcel.files)
    names = set(wanted)
    named = [file for file in parcel.files if file.path in names]
    return named if located(named) == wanted else parcel.files


def _named_paths(sheet: Sheet, source: FolderSource | UploadSource) -> Iterator[PurePath]:
    for row in sheet.rows(source):
        yield from filter(None, [*row.files, row.mask])
