"""Sorts files into fields by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from imaging.errors import ImageError
from imaging.fluorescence.channels import is_channel_word, role_of_word
from imaging.reading.formats import IMAGE_ENDINGS

_SEPARATORS = "_-. "
_MOST_SUFFIX_WORDS = 3  # "Alexa Fluor 488"


def strip_ending(name: str) -> str:
    ending = next((ending for ending in IMAGE_ENDINGS if name.lower().endswith(ending)), "")
    return name[: len(name) - len(ending)] or name


def split_channel(name: str) -> tuple[str, str]:
    """A file name's stem and its channel suffix, which is empty if it has none: ("a1", "DAPI")."""
    bare = strip_ending(name)
    starts = [0, *(gap.end() for gap in re.finditer(f"[{re.escape(_SEPARATORS)}]+", bare))]
    for start in starts[-_MOST_SUFFIX_WORDS:]:
        suffix = bare[start:]
        if is_channel_word(suffix):
            return bare[:start].rstrip(_SEPARATORS), suffix
    return bare, ""


def group_fields(paths: Iterable[PurePath]) -> dict[PurePath, list[PurePath]]:
    """The files of each field, under its folder and common stem.

    A composite or multi-channel file is a group of one. Files named by channel alone, such as
    `dapi.tif`, are one field named after their folder.
    """
    by_stem: dict[tuple[PurePath, str], list[PurePath]] = defaultdict(list)
    for path in sorted(set(paths)):
        by_stem[path.parent, split_channel(path.name)[0]].append(path)
    groups: dict[PurePath, list[PurePath]] = defaultdict(list)
    for (folder, stem), files in by_stem.items():
        suffixes = {split_channel(path.name)[1].lower() for path in files}
        # A lone "plate_C1" is more likely a well than a channel, and a lone "image_488" a serial number.
        has_channels = len(suffixes - {""}) > 1 or any(
            role_of_word(suffix) and not suffix.isdigit() for suffix in suffixes
        )
        for path in files:
            name = (stem or folder.name or "field") if has_channels else strip_ending(path.name)
            groups[folder / name].append(path)
    return dict(groups)


def files_of_field(reference: PurePath, groups: Mapping[PurePath, list[PurePath]]) -> list[PurePath]:
    """The files that a sheet means by a common stem, or by any one of a field's files."""
    stem = split_channel(reference.name)[0] or reference.parent.name
    for name in (strip_ending(reference.name), stem):
        if name and reference in (files := groups.get(reference.parent / name, [])):
            return files
    for key in (reference, reference.parent / reference.name.rstrip(_SEPARATORS), reference / reference.name):
        if key in groups:
            return groups[key]
    raise ImageError(f"no image is named {reference.name!r}, with or without a channel suffix")
