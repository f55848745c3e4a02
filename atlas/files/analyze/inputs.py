"""Finds the fields or cores that files, folders and sheets name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath

from atlas.errors import InputError
from atlas.files.analyze.items import Item
from atlas.files.sheets.sources import files_under
from imaging.fluorescence.grouping import group_fields
from imaging.io import looks_like_image


def find_items(
    paths: Sequence[Path], *, kind: str, out: Path, defaults: Mapping[str, str], masks: Path | None = None
) -> list[Item]:
    """In a folder, files that are not images are passed over. A named file that is no image is a sheet."""
    images: dict[Path, None] = {}
    found: list[tuple[PurePath, Item]] = []
    for path in paths:
        try:
            if path.is_dir():
                images |= dict.fromkeys(
                    _images_under(path.resolve(), out.resolve(), masks and masks.resolve())
                )
            elif _is_image(path):
                images[path.parent.resolve() / path.name] = None
            else:  # Only a sheet needs pandas, which is slow to import.
                found += import_module("atlas.files.analyze.sheet_items").sheet_items(path, kind, defaults)
        except (InputError, OSError) as error:
            reason = f"{path}: {error.strerror}" if isinstance(error, OSError) else str(error)
            if len(paths) == 1:
                raise InputError(reason) from error
            found.append((path.absolute(), Item(path.name, problem=reason)))
    groups = group_fields(images) if kind == "fields" else {path: [path] for path in images}
    found += [(place, Item("", tuple(map(Path, files)))) for place, files in groups.items()]
    if not found:
        raise InputError(f"There is no JPEG, PNG or TIFF image in {', '.join(map(str, paths))}")
    return _told_apart(_with_unique_names(found))


def _is_image(path: Path) -> bool:
    with path.open("rb") as stream:
        return looks_like_image(path.name, stream)


def _images_under(folder: Path, out: Path, masks: Path | None) -> Iterator[Path]:
    """The user's folder of masks, and the masks and overlays of any earlier run, are not input."""
    files = list(files_under(folder))
    runs = {out, *(path.parent for path in files if path.name in ("fields.csv", "tissue.csv"))}
    places = {masks, *(run / name for run in runs for name in ("masks", "overlays"))}
    passed_over = places - {folder, *folder.parents}
    for path in files:
        try:
            if passed_over.isdisjoint(path.parents) and _is_image(path):
                yield path
        except OSError:
            yield path  # It fails in its turn, with the reason.


def _with_unique_names(found: list[tuple[PurePath, Item]]) -> list[Item]:
    """A sheet's name for an image stands, unless it is ambiguous or would lead out of the output folder."""
    places = {place for place, item in found if item.files}
    endings = Counter(place.parts[-depth:] for place in places for depth in range(1, len(place.parts)))
    claims = Counter(
        name for name, _ in {(item.name or place.name, place) for place, item in found if item.files}
    )

    def name_of(place: PurePath, item: Item) -> str:
        given = PurePath(item.name)
        if not item.files or (claims[item.name] == 1 and not given.is_absolute() and ".." not in given.parts):
            return item.name
        parts = place.parts[1:]
        shortest = (parts[-depth:] for depth in range(1, len(parts)) if endings[parts[-depth:]] == 1)
        return "/".join(next(shortest, parts))

    return [replace(item, name=name_of(place, item)) for place, item in found]


def _told_apart(items: list[Item]) -> list[Item]:
    """Rows that analyse one image in different ways, as for two regions, must not share masks or a name."""
    ways: dict[str, dict[object, int]] = defaultdict(dict)

    def numbered(item: Item) -> Item:
        known = ways[item.name]
        number = known.setdefault((item.channels, item.mask, item.pixel_size), len(known) + 1)
        return replace(item, variant=f" #{number}") if number > 1 else item

    return [item if item.problem else numbered(item) for item in items]
