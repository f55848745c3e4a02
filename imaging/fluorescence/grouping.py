"""Groups files into fields by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from imaging.errors import ImageError
from imaging.fluorescence.channels import COLOURS, is_channel_word, is_merge_or_brightfield, role_of_name
from imaging.io import strip_ending

_SEPARATORS = "_-. "
_GAP = f"[{re.escape(_SEPARATORS)}]+"
_MAX_SUFFIX_WORDS = 3  # "Alexa Fluor 488"
_SEVERAL_COLOURS = re.compile(f"({_GAP}({'|'.join(COLOURS)})){{2}}$", re.IGNORECASE)  # An Atlas composite.
_IMAGEJ_SPLIT = re.compile(r"(C\d)-(.+)")
_WELL = re.compile(f"(.+?){_GAP}([A-P])\\d\\d?", re.IGNORECASE)
_SERIAL = re.compile(f"(.+?){_GAP}(\\d+)")


def split_channel(name: str) -> tuple[str, str]:
    """A file name's stem and its channel suffix, which is empty if it has none: ("a1", "DAPI")."""
    bare = strip_ending(name)
    if _SEVERAL_COLOURS.search(bare):
        return bare, ""
    starts = [0, *(gap.end() for gap in re.finditer(_GAP, bare))][-_MAX_SUFFIX_WORDS:]
    for start in starts:
        # In "plate_C1_blue", C1 is a well, not a channel number.
        if is_channel_word(bare[start:]) and not re.match(f"c\\d+{_GAP}", bare[start:], re.IGNORECASE):
            return bare[:start].rstrip(_SEPARATORS), bare[start:]
    if split := _IMAGEJ_SPLIT.fullmatch(bare):
        return split[2], split[1]
    return bare, ""


def group_fields(paths: Iterable[PurePath]) -> dict[PurePath, list[PurePath]]:
    """The files of each field, under its folder and common stem.

    A composite or multi-channel file is a group of one. Files named by channel alone, such as
    `dapi.tif` and `gfp.tif`, are one field named after their folder.
    """
    files = sorted(set(paths))
    plates, series = _plate_stems(files), _series_stems(files)
    by_stem: dict[tuple[PurePath, str], list[PurePath]] = defaultdict(list)
    for path in files:
        stem, suffix = split_channel(path.name)
        is_well = (path.parent, stem) in plates and re.fullmatch(r"c\d+", suffix, re.IGNORECASE)
        is_serial = (path.parent, stem) in series and suffix.isdigit()
        by_stem[path.parent, strip_ending(path.name) if is_well or is_serial else stem].append(path)
    groups: dict[PurePath, list[PurePath]] = defaultdict(list)
    for (folder, stem), members in by_stem.items():
        for name, path in _name_members(stem or folder.name or "field", members):
            groups[folder / name].append(path)
    return dict(groups)


def files_of_field(reference: PurePath, groups: Mapping[PurePath, list[PurePath]]) -> list[PurePath]:
    """The files of the field that a sheet names by their common stem, their folder, or any one of them."""
    folder, name = reference.parent, reference.name
    stem = split_channel(name)[0] or folder.name or "field"
    ending = name.removeprefix(strip_ending(name))
    for key in (name, strip_ending(name), stem, stem + ending):
        if reference in (files := groups.get(folder / key, [])):
            return files
    for path in (reference, folder / name.rstrip(_SEPARATORS), reference / name):
        if path in groups:
            return groups[path]
    raise ImageError(f"no image is named {name!r}, with or without a channel suffix")


def _plate_stems(files: list[PurePath]) -> set[tuple[PurePath, str]]:
    """The stems that are followed by a well outside row C. After these, `C1` is a well and not a channel."""
    wells = ((path.parent, _WELL.fullmatch(strip_ending(path.name))) for path in files)
    return {(folder, well[1]) for folder, well in wells if well and well[2].upper() != "C"}


def _series_stems(files: list[PurePath]) -> set[tuple[PurePath, str]]:
    """The stems that are followed by a serial number. After these, `488` is one too, and not a wavelength."""
    numbered = ((path.parent, _SERIAL.fullmatch(strip_ending(path.name))) for path in files)
    return {(folder, match[1]) for folder, match in numbered if match and not is_channel_word(match[2])}


def _name_members(stem: str, members: list[PurePath]) -> Iterator[tuple[str, PurePath]]:
    """The field name of each file among those that share a stem."""
    parts = [split_channel(path.name) for path in members]
    stains = {suffix.lower() for _, suffix in parts if suffix and not is_merge_or_brightfield(suffix)}
    # A single "image_488" is probably a serial number, and a single "dapi" keeps that as its field's name.
    has_channels = len(stains) > 1 or any(
        own_stem and role_of_name(suffix) and not suffix.isdigit() for own_stem, suffix in parts
    )
    # The same field saved in two formats stays two fields, told apart by their endings.
    is_saved_twice = len({strip_ending(path.name) for path in members}) < len(members)
    for path in members:
        bare = strip_ending(path.name)
        ending = path.name.removeprefix(bare) if is_saved_twice else ""
        yield (stem if has_channels else bare) + ending, path
