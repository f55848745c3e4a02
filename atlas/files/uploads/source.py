"""An upload's files, as the folder that its sheet expects."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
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
        self.files, self.home = files, sheet_path.parent
        self._folders: dict[PurePosixPath, list[str]] = defaultdict(list)
        for path in files:
            self._folders[path.parent].append(path.name)
        wrapper = PurePosixPath(os.path.commonpath(self._folders) if files else "")
        self._starts = [self.home, *reversed(wrapper.parents), wrapper]
        self._folders_by_stem: dict[str, set[PurePosixPath]] = defaultdict(set)
        for column in {"image", "field", sheet.mask_column} & set(sheet.table):
            for path in map(as_path, sheet.table[column]):
                self._folders_by_stem[_stem(path)].add(path.parent)
        self._places: dict[PurePosixPath, PurePosixPath | None] = {}
        self._named_folders = set().union(*self._folders_by_stem.values())

    def list_folder(self, folder: PurePosixPath) -> list[str]:
        place = self._place(folder)
        return [] if place is None else self._folders.get(place, [])

    def open(self, path: PurePath) -> BinaryIO:
        return self.files[self.locate(path)]()

    def locate(self, path: PurePath) -> PurePosixPath:
        """Where in the upload a file that was found is."""
        return (self._place(PurePosixPath(path.parent)) or TOP) / path.name

    def find_image(self, reference: str) -> PurePosixPath:
        self._check(reference)
        return super().find_image(reference)

    def find_field(self, reference: str) -> tuple[PurePosixPath, list[PurePath]]:
        self._check(reference)
        return super().find_field(reference)

    def _check(self, reference: str) -> None:
        """Without their folders, normal/1.jpg and cancer/1.jpg must not pass for one another."""
        own = inner_path(reference, start=self.home).parent
        path = as_path(reference)
        place = self._place(path.parent)
        if place in (None, own):
            return
        for folder in self._folders_by_stem[_stem(path)] - {path.parent}:
            if self._place(folder) == place:
                raise InputError(
                    f"{reference} cannot be told from {folder / path.name}, because the files came without "
                    "their folders: send a ZIP, or use `markerlens upload`"
                )

    def _place(self, folder: PurePosixPath) -> PurePosixPath | None:
        if folder not in self._places:
            self._places[folder] = self._search(folder)
        return self._places[folder]

    def _search(self, folder: PurePosixPath) -> PurePosixPath | None:
        try:
            places = [inner_path(folder, start=start) for start in self._starts[:1]]
            places += [] if ".." in folder.parts else [inner_path(folder, start=s) for s in self._starts[1:]]
        except InputError:
            return None
        loose = TOP if folder in self._named_folders else None
        return next((place for place in places if place in self._folders), loose)


class PromisedSource(FileSource):
    """For checking a sheet alone: takes its word that every file exists."""

    def __init__(self, sheet_path: PurePosixPath) -> None:
        super().__init__()
        self.home = sheet_path.parent

    def list_folder(self, folder: PurePosixPath) -> list[str]:
        return []

    def open(self, path: PurePath) -> BinaryIO:
        raise FileNotFoundError(path)

    def find_image(self, reference: str) -> PurePosixPath:
        inner_path(reference, start=self.home)
        return as_path(reference)

    def find_field(self, reference: str) -> tuple[PurePosixPath, list[PurePath]]:
        path = self.find_image(reference)
        return path, [path]


def _stem(path: PurePosixPath) -> str:
    return fold(split_channel(path.name)[0])
