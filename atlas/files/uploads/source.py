"""Presents an upload's files as the folder that its sheet refers to."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePath, PurePosixPath
from typing import BinaryIO

from atlas.errors import InputError
from atlas.files.sheets.sheet import Sheet
from atlas.files.sheets.sources import FileSource, as_path
from atlas.files.tables.values import fold
from atlas.files.uploads.limits import TOP, inner_path
from imaging.fluorescence.grouping import split_channel


class UploadSource(FileSource):
    """Finds a sheet's folders beside it, inside the folder that wraps a ZIP, or sent as loose files."""

    def __init__(
        self, files: Mapping[PurePosixPath, Callable[[], BinaryIO]], sheet: Sheet, sheet_path: PurePosixPath
    ) -> None:
        super().__init__()
        self.files, self.sheet_folder = files, sheet_path.parent
        self._folders: dict[PurePosixPath, list[str]] = defaultdict(list)
        for path in files:
            self._folders[path.parent].append(path.name)
        wrapper = PurePosixPath(os.path.commonpath(self._folders) if files else "")
        self._starts = [self.sheet_folder, *reversed(wrapper.parents), wrapper]
        self._folders_by_stem: dict[str, set[PurePosixPath]] = defaultdict(set)
        for column in {"image", "field", sheet.mask_column} & set(sheet.table):
            for path in map(as_path, sheet.table[column]):
                self._folders_by_stem[_stem(path)].add(path.parent)
        self._resolved: dict[PurePosixPath, PurePosixPath | None] = {}
        self._named_folders = set().union(*self._folders_by_stem.values())

    def list_folder(self, folder: PurePosixPath) -> list[str]:
        resolved = self._resolve(folder)
        return [] if resolved is None else self._folders.get(resolved, [])

    def open(self, path: PurePath) -> BinaryIO:
        return self.files[self.locate(path)]()

    def locate(self, path: PurePath) -> PurePosixPath:
        """The path within the upload of a file that `find_image` or `find_field` returned."""
        return (self._resolve(PurePosixPath(path.parent)) or TOP) / path.name

    def find_image(self, reference: str) -> PurePosixPath:
        self._check(reference)
        return super().find_image(reference)

    def find_field(self, reference: str) -> tuple[PurePosixPath, list[PurePath]]:
        self._check(reference)
        return super().find_field(reference)

    def _check(self, reference: str) -> None:
        """Without their folders, normal/1.jpg and cancer/1.jpg must not be mistaken for one another."""
        own = inner_path(reference, start=self.sheet_folder).parent
        path = as_path(reference)
        resolved = self._resolve(path.parent)
        if resolved in (None, own):
            return
        for folder in self._folders_by_stem[_stem(path)] - {path.parent}:
            if self._resolve(folder) == resolved:
                raise InputError(
                    f"{reference} cannot be told from {folder / path.name}, because the files came without "
                    "their folders: send a ZIP, or use `markerlens upload`"
                )

    def _resolve(self, folder: PurePosixPath) -> PurePosixPath | None:
        if folder not in self._resolved:
            self._resolved[folder] = None
            with suppress(InputError):  # The folder is outside the upload.
                starts = self._starts[:1] if ".." in folder.parts else self._starts
                candidates = [inner_path(folder, start=start) for start in starts]
                loose = TOP if folder in self._named_folders else None
                self._resolved[folder] = next((path for path in candidates if path in self._folders), loose)
        return self._resolved[folder]


class PromisedSource(FileSource):
    """For checking a sheet alone: assumes that every file exists."""

    def __init__(self, sheet_path: PurePosixPath) -> None:
        super().__init__()
        self.sheet_folder = sheet_path.parent

    def list_folder(self, folder: PurePosixPath) -> list[str]:
        return []

    def open(self, path: PurePath) -> BinaryIO:
        raise FileNotFoundError(path)

    def find_image(self, reference: str) -> PurePosixPath:
        inner_path(reference, start=self.sheet_folder)
        return as_path(reference)

    def find_field(self, reference: str) -> tuple[PurePosixPath, list[PurePath]]:
        path = self.find_image(reference)
        return path, [path]


def _stem(path: PurePosixPath) -> str:
    return fold(split_channel(path.name)[0])
