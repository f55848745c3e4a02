"""Turns files, folders, sheets, DataFrames and arrays into the list of fields or cores to analyse."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from atlas.errors import InputError, LimitError
from atlas.files.analyze.items import ImageFile, Item, NamedImage
from atlas.files.local import StrPath, describe_os_error, to_path
from atlas.files.sheets.scoring import is_atlas_name, parse_scoring
from atlas.files.sheets.sources import FolderSource, files_under
from atlas.files.tables.values import fold, parse_condition
from imaging.errors import ImageError
from imaging.fluorescence.channels import assign_roles, is_channel_word, parse_channel_order, role_of_name
from imaging.fluorescence.grouping import group_fields
from imaging.io import FORMAT_NAMES, looks_like_image, strip_ending
from imaging.tissue.options import AUTO, ScoringOptions, Thresholds, default_target

if TYPE_CHECKING:
    import pandas as pd

type Pixels = np.ndarray | StrPath
type OneImage = Pixels | Mapping[str, Pixels]
type Images = StrPath | np.ndarray | pd.DataFrame | Iterable[OneImage | pd.DataFrame] | Mapping[Any, OneImage]
type Masks = Pixels | Iterable[OneImage] | Mapping[Any, OneImage]

MAX_ARRAY_CHANNELS = 16
FIELD_MASKS = {"cells", "nuclei"}


def find_items(
    images: Images,
    *,
    kind: str,
    out: Path | None = None,
    defaults: Mapping[str, str],
    masks: Path | None = None,
    channels: str = "",
) -> list[Item]:
    """The rows of sheets, then the images in files and folders, then the arrays and named images.

    `out` and `masks` are folders whose images are not input. `defaults` fill the columns that a sheet lacks.
    """
    sources, named = [], []
    if isinstance(images, Mapping) and not _is_channel_dict(images, kind):
        named = [(str(name), image) for name, image in images.items()]
    else:
        for number, entry in enumerate(_as_list(images), 1):
            if _is_path(entry) or _is_dataframe(entry):
                sources.append(to_path(entry) if _is_path(entry) else entry)
            else:
                named.append((f"{'field' if kind == 'fields' else 'image'}_{number}", entry))
    items = _stored_items(sources, kind, defaults, skipped=[out, masks]) if sources else []
    items += [_named_item(name, image, kind, channels) for name, image in named]
    if not items:
        raise InputError(f"The {'dict' if isinstance(images, Mapping) else 'list'} of images is empty")
    uses = Counter(item.title for item in items)
    if repeated := [name for name, _ in named if uses[name] > 1]:
        raise InputError(f"Two images are named {repeated[0]}")
    return items


def with_masks(items: list[Item], masks: Masks, *, kind: str) -> list[Item]:
    """Gives items their masks: by name from a dict, else in order."""
    if isinstance(masks, Mapping) and not (kind == "fields" and masks and set(masks) <= FIELD_MASKS):
        by_name = {strip_ending(str(name)): mask for name, mask in masks.items()}
        chosen = [masks.get(item.name, by_name.get(strip_ending(item.name))) for item in items]
    else:
        chosen = _as_list(masks)
        if len(chosen) != len(items):
            raise InputError(f"The number of masks ({len(chosen)}) is not that of images ({len(items)})")
        if len(items) > 1 and any(isinstance(file, Path) for item in items for file in item.files):
            raise InputError("Give the masks of image files as a folder, or as a dict by the images' names")
    return [_with_mask(item, mask, kind) for item, mask in zip(items, chosen, strict=True)]


def with_scoring(
    items: list[Item], defaults: Mapping[str, str], *, thresholds: Thresholds, method: str
) -> list[Item]:
    """Gives each core its options and its antibody: from its row of a sheet, else from `defaults`."""
    chosen = parse_scoring(defaults)
    # The published method reads all of the tissue.
    fixed = {"target": "all"} if method == "paper" else {}
    if fixed and chosen.get("target", "all") != "all":
        raise InputError(
            f"The paper method reads all of the tissue, so it cannot count only {chosen['target']}"
        )

    def scored(item: Item) -> Item:
        row = {**defaults, **{column: text for column, text in item.sheet.items() if text}}
        # In the cancer arm, "ovary" means its cancer.
        arm = " cancer" if parse_condition(row.get("condition", "")) == "cancer" else ""
        choices = chosen | parse_scoring(item.sheet) | fixed
        scoring = ScoringOptions(
            compartment=choices.get("compartment", AUTO),
            target=choices.get("target") or default_target(fold(row["tissue"].replace("_", " ")) + arm),
            thresholds=thresholds,
            from_atlas=is_atlas_name(item.files[0].name) or is_atlas_name(PurePath(item.name).name),
        )
        names = tuple(fold(row[column]) for column in ("cohort", "gene", "antibody"))
        return replace(item, scoring=scoring, antibody=names if any(names[1:]) else ())

    items = [item if item.problem else scored(item) for item in items]
    return number_variants(items, lambda item: (item.variant, item.scoring))


def _as_list(given: Any) -> list[Any]:
    is_one = _is_path(given) or _is_array(given) or _is_dataframe(given) or isinstance(given, Mapping)
    return [given] if is_one or not isinstance(given, Iterable) else list(given)


def _is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _is_dataframe(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _is_array(value: object) -> bool:
    """Also what converts to one, such as a Pillow image. A Series or an array of paths is a list."""
    converts = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return converts and getattr(value, "ndim", 2) > 1


# Files, folders and sheets


def _stored_items(
    sources: list[Path | pd.DataFrame], kind: str, defaults: Mapping[str, str], skipped: list[Path | None]
) -> list[Item]:
    """In a folder, files that are not images are skipped. A named file that is no image is a sheet."""
    images: dict[Path, None] = {}
    found: list[tuple[PurePath, Item]] = []
    for source in sources:
        if not isinstance(source, Path):
            found += _sheet_items(source, kind, defaults)
            continue
        try:
            if source.is_dir():
                images |= dict.fromkeys(_images_under(source.resolve(), *skipped))
            elif _is_image(source):
                images[source.parent.resolve() / source.name] = None
            else:
                found += _sheet_items(source, kind, defaults)
        except (InputError, OSError) as error:
            reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
            if len(sources) == 1:
                raise (LimitError if isinstance(error, LimitError) else InputError)(reason) from error
            found.append((source.absolute(), Item(source.name, sheet_file=source.absolute(), problem=reason)))
    groups = group_fields(images) if kind == "fields" else {path: [path] for path in images}
    found += [(path, Item("", tuple(map(Path, files)))) for path, files in groups.items()]
    if not found:
        raise InputError(f"There is no {FORMAT_NAMES} image in {', '.join(map(str, sources))}")
    return number_variants(
        _with_unique_names(found), lambda item: (item.channels, item.mask, item.pixel_size)
    )


def _is_image(path: Path) -> bool:
    with path.open("rb") as stream:
        return looks_like_image(path.name, stream)


def _images_under(folder: Path, out: Path | None, masks: Path | None) -> Iterator[Path]:
    """The user's folder of masks, and the masks and overlays of any earlier run, are not input."""
    files = list(files_under(folder))
    runs = [path.parent for path in files if path.name in ("fields.csv", "tissue.csv")]
    runs += [out.resolve()] if out else []
    skipped = {masks and masks.resolve(), *(run / name for run in runs for name in ("masks", "overlays"))}
    skipped -= {folder, *folder.parents}
    for path in files:
        try:
            if skipped.isdisjoint(path.parents) and _is_image(path):
                yield path
        except OSError:
            yield path  # Its analysis fails, and reports the reason.


def _sheet_items(
    source: Path | pd.DataFrame, kind: str, defaults: Mapping[str, str]
) -> Iterator[tuple[PurePath, Item]]:
    """A file's paths start at its folder, and a DataFrame's at the working directory."""
    from atlas.files.sheets.sheet import read_sheet  # pandas is slow to import.
    from atlas.files.tables.writing import open_as_csv

    stream: IO[bytes]
    if isinstance(source, Path):
        name, folder, stream = source.name, source.parent.resolve(), source.open("rb")
    elif source.select_dtypes(object, exclude="str").map(_is_array).any(axis=None):
        raise InputError("The DataFrame holds arrays, but a sheet names files: give arrays as a dict by name")
    else:
        name, folder, stream = "The DataFrame", Path.cwd(), open_as_csv(source)
    with stream:
        sheet = read_sheet(stream, name=name).with_defaults(defaults)
    if sheet.kind != kind:
        raise InputError(f"{name} is a sheet of {sheet.kind}: analyse it as {sheet.kind}, not as {kind}")
    for row in sheet.rows(FolderSource(folder)):
        item = Item(
            name=row.name,
            files=tuple(folder / file for file in row.files),
            pixel_size=row.pixel_size,
            channels=row.cells.get("channels", ""),
            mask=folder / row.mask if row.mask else None,
            sheet=row.cells,
            sheet_file=folder / name if isinstance(source, Path) else None,
            problem=row.problem and f"{name}, line {row.line}: {row.problem}",
        )
        yield ((folder / row.name).resolve() if row.files else folder), item


def _with_unique_names(found: list[tuple[PurePath, Item]]) -> list[Item]:
    """Names each image by the shortest unique end of its path, unless a sheet gave it a usable name."""
    paths = {path for path, item in found if item.files}
    endings = Counter(path.parts[-depth:] for path in paths for depth in range(1, len(path.parts)))
    uses = Counter(name for name, _ in {(item.name or path.name, path) for path, item in found if item.files})

    def name_of(path: PurePath, item: Item) -> str:
        if not item.files or (uses[item.name] == 1 and _is_safe_name(item.name)):
            return item.name
        parts = path.parts[1:]
        shortest = (parts[-depth:] for depth in range(1, len(parts)) if endings[parts[-depth:]] == 1)
        return "/".join(next(shortest, parts))

    return [replace(item, name=name_of(path, item)) for path, item in found]


def _is_safe_name(name: str) -> bool:
    """Whether files named after it stay inside the output folder."""
    path = PurePath(name)
    return bool(path.name) and not path.is_absolute() and ".." not in path.parts


def number_variants(items: list[Item], way: Callable[[Item], Hashable]) -> list[Item]:
    """Rows that analyse one image in different ways, as for two regions, must not share masks or a name."""
    variants: dict[str, dict[object, int]] = defaultdict(dict)
    numbered = []
    for item in items:
        known = variants[item.name]
        number = 1 if item.problem else known.setdefault(way(item), len(known) + 1)
        numbered.append(replace(item, variant=f" #{number}") if number > 1 else item)
    return numbered


# Arrays and named images


def _is_channel_dict(images: Mapping[Any, Any], kind: str) -> bool:
    """Whether the keys are the channels of one field, and not the names of several fields."""
    known = [isinstance(key, str) and is_channel_word(key) and bool(role_of_name(key)) for key in images]
    are_planes = all(_is_path(value) or getattr(value, "ndim", 0) == 2 for value in images.values())
    return kind == "fields" and any(known) and (all(known) or are_planes)


def _named_item(name: str, image: Any, kind: str, channels: str) -> Item:
    if not _is_safe_name(name):
        raise InputError(f"{name!r} cannot name an image: it must be a relative path without '..'")
    if _is_path(image):
        return Item(name, (NamedImage(to_path(image).name, to_path(image).absolute()),))
    if kind == "tissue":
        return Item(name, (NamedImage("core.tif", _core_pixels(name, image)),))
    try:
        return Item(name, _field_files(name, image, channels))
    except ImageError as error:
        raise InputError(f"{name}: {error}".replace("--channels", "`channels`")) from error


def _core_pixels(name: str, image: Any) -> np.ndarray:
    pixels = _to_array(name, image)
    if pixels.ndim == 3:
        pixels = _channels_last(name, pixels)
    if pixels.shape[2:] not in ((), (3,), (4,)):
        raise InputError(
            f"{name} has the shape {np.shape(image)}, but a core is RGB: (height, width, 3) or "
            "(3, height, width). Give several cores as a list"
        )
    return pixels


def _field_files(name: str, image: Any, channels: str) -> tuple[NamedImage, ...]:
    """A file named after each channel's role, or one file for a colour picture or a lone plane."""
    order = parse_channel_order(channels)
    if isinstance(image, Mapping):
        if order.by_position:
            raise InputError(f"{name} names its channels, so it takes no channel order")
        labels = list(map(str, image))
        planes = [_channel_plane(f"{name}, channel {label}", plane) for label, plane in image.items()]
    else:
        given = _to_array(name, image)
        if given.ndim not in (2, 3):
            raise InputError(
                f"{name} has the shape {given.shape}, but a field is (channels, height, width) or "
                "(height, width, channels). Project a z-stack first, and give several fields as a list"
            )
        pixels = _channels_last(name, given) if given.ndim == 3 else given
        if pixels.ndim == 2 and len(order.by_position) > 1:
            raise InputError(f"{name} is one plane, but `channels` lists several: join them with np.stack")
        if pixels.ndim == 2 or (pixels is given and _is_rgb(pixels) and not order.by_position):
            return (NamedImage("image.tif", pixels),)
        labels, planes = [""] * pixels.shape[2], list(np.moveaxis(pixels, 2, 0))
    roles = assign_roles(labels, order)
    return tuple(NamedImage(f"{role}.tif", plane) for role, plane in zip(roles, planes, strict=True) if role)


def _channel_plane(name: str, plane: Any) -> np.ndarray | Path:
    """A z-stack, (depth, height, width), is projected by its maximum, as a file's is."""
    if _is_path(plane):
        return to_path(plane).absolute()
    pixels = _to_array(name, plane)
    if pixels.ndim not in (2, 3):
        raise InputError(f"{name} has the shape {pixels.shape}, not (height, width)")
    if pixels.ndim == 2 or pixels.shape[2] in (3, 4):
        return pixels
    return pixels[..., 0] if pixels.shape[2] == 1 else np.fmax.reduce(pixels)


def _with_mask(item: Item, mask: Any, kind: str) -> Item:
    if mask is None:
        return item if item.mask or item.problem else replace(item, problem="no mask was given for it")
    parts = mask if isinstance(mask, Mapping) and kind == "fields" else {"cells": mask}
    if not set(parts) <= FIELD_MASKS:
        raise InputError(f"The masks of {item.name} must be named cells or nuclei, not {list(parts)}")
    files = {part: _mask_file(item.name, labels) for part, labels in parts.items()}
    return replace(item, mask=item.mask or files.get("cells"), nucleus_mask=files.get("nuclei"))


def _mask_file(name: str, mask: Any) -> ImageFile:
    if _is_path(mask):
        return to_path(mask).absolute()
    labels = _to_array(f"The mask of {name}", mask, is_mask=True)
    if labels.ndim != 2:
        raise InputError(f"The mask of {name} has the shape {labels.shape}, not (height, width)")
    return NamedImage("mask.tif", labels)


def _to_array(name: str, image: Any, *, is_mask: bool = False) -> np.ndarray:
    # NumPy would take these modes' values for RGB or grey. A mask's palette indices are its labels.
    if isinstance(image, Image.Image) and image.mode in ("P", "CMYK", "YCbCr", "HSV", "LAB") and not is_mask:
        image = image.convert("RGB")
    if not _is_array(image) and not isinstance(image, np.ndarray):
        raise InputError(f"{name} is of type {type(image).__name__}, not a path or an array")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{name} holds {pixels.dtype} values, not integers or real numbers")
    if pixels.ndim < 2 or not pixels.size:
        raise InputError(f"{name} has the shape {pixels.shape}, which is not that of an image")
    return pixels


def _channels_last(name: str, stack: np.ndarray) -> np.ndarray:
    """The channel axis is the shorter of the first and the last. A single channel loses its axis."""
    if min(stack.shape[0], stack.shape[2]) > MAX_ARRAY_CHANNELS:
        raise InputError(
            f"{name} has the shape {stack.shape}: neither its first nor its last axis can be channels, "
            f"of which there are at most {MAX_ARRAY_CHANNELS}"
        )
    pixels = np.moveaxis(stack, 0, 2) if stack.shape[0] < stack.shape[2] else stack
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _is_rgb(pixels: np.ndarray) -> bool:
    """A fourth channel is alpha only if it is constant."""
    return pixels.shape[2] == 3 or (pixels.shape[2] == 4 and pixels[..., 3].min() == pixels[..., 3].max() > 0)
