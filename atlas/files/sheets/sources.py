"""Where a sheet's images are, and how its cells name them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO

from atlas.errors import InputError
from atlas.files.tables.values import fold
from imaging.fluorescence.grouping import files_of_field, group_fields
from imaging.io import IMAGE_ENDINGS, strip_ending


def as_path(reference: str) -> PurePosixPath:
    """A sheet written on Windows separates folders with backslashes."""
    return PurePosixPath(reference.replace("\\", "/"))


def files_under(folder: Path) -> Iterator[Path]:
    """The files in a folder and its subfolders, in order of name. Hidden ones are skipped."""
    trees = [folder.resolve()]

    def is_new(path: Path) -> bool:
        """A link is followed, unless its files would come twice."""
        if path.is_symlink():
            target = path.resolve()
            if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in trees):
                return False
            trees.append(target)
        return True

    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = [name for name in visible if is_new(Path(parent, name))]
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")))
    yield from (Path(error.filename) for error in unreadable)  # Opening each fails, with the reason.


class _FieldIndex:
    """One folder's fields, indexed once so that a long sheet costs no more per row than a short one."""

    def __init__(self, paths: Iterable[PurePath]) -> None:
        self.groups = group_fields(paths)
        self.names = {file: name for name, files in self.groups.items() for file in files}
        self.spellings = {fold(str(path)): path for path in (*self.names, *self.groups)}


class FileSource(ABC):
    """A folder, or an upload that behaves like one. Paths are relative to the sheet."""

    def __init__(self) -> None:
        self._names: dict[PurePosixPath, dict[str, list[str]]] = {}
        self._fields: dict[PurePosixPath, _FieldIndex] = {}

    @abstractmethod
    def list_folder(self, folder: PurePosixPath) -> list[str]:
        """The names of the files in a folder; none if there is no such folder."""

    @abstractmethod
    def open(self, path: PurePath) -> BinaryIO: ...

    def stored_image(self, path: PurePath) -> tuple[str, str] | None:
        """The checksum and extension of an image that has already been checked and stored."""
        return None

    def find_image(self, reference: str) -> PurePosixPath:
        """The file of that name, or else the one that differs only in letter case or by its ending."""
        path = as_path(reference)
        matches = self._index(path.parent).get(fold(path.name), [])
        if path.name in matches:
            return path
        if len(matches) > 1:
            raise InputError(f"{reference} could be {' or '.join(matches)}: give the exact file name")
        if not matches:
            raise InputError(f"the file {reference} was not found")
        return path.parent / matches[0]

    def find_field(self, reference: str) -> tuple[PurePosixPath, list[PurePath]]:
        """A field's name without a channel suffix, and its files."""
        path = as_path(reference)
        fields = self._fields_in(path.parent)
        if fold(str(path)) not in fields.spellings and self._fields_in(path).groups:
            fields = self._fields_in(path)  # A folder of channel files is a field too.
        exact = path in fields.groups or path in fields.names
        files = files_of_field(path if exact else fields.spellings.get(fold(str(path)), path), fields.groups)
        name = PurePosixPath(fields.names[files[0]])
        return (path if name == path / path.name else name), files

    def image_names(self, folder: PurePosixPath) -> list[str]:
        names = self.list_folder(folder)
        return sorted(
            name for name in names if name.lower().endswith(IMAGE_ENDINGS) and not name.startswith(".")
        )

    def _index(self, folder: PurePosixPath) -> dict[str, list[str]]:
        if folder not in self._names:
            index = self._names[folder] = {}
            for name in sorted(self.list_folder(folder)):
                for key in {fold(name), fold(strip_ending(name))}:
                    index.setdefault(key, []).append(name)
        return self._names[folder]

    def _fields_in(self, folder: PurePosixPath) -> _FieldIndex:
        if folder not in self._fields:
            self._fields[folder] = _FieldIndex(folder / name for name in self.image_names(folder))
        return self._fields[folder]


class FolderSource(FileSource):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root

    def list_folder(self, folder: PurePosixPath) -> list[str]:
        location = self.root / folder
        return [path.name for path in location.iterdir() if path.is_file()] if location.is_dir() else []

    def open(self, path: PurePath) -> BinaryIO:
        return (self.root / path).open("rb")
