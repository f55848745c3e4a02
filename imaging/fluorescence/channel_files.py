"""Turns a field's files into one plane per role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import BinaryIO

import numpy as np

from imaging.errors import ImageError
from imaging.fluorescence.channels import COLOURS, ChannelOrder, assign_roles, is_not_a_stain, role_of_name
from imaging.fluorescence.colour_pictures import split_colours, tint_of, untint
from imaging.fluorescence.contrast import stretch
from imaging.fluorescence.field_image import ROLES
from imaging.fluorescence.grouping import split_channel
from imaging.io import Picture, read_image, strip_ending

_COLOUR_BY_TINT = {(1, 0, 0): "red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow"}


@dataclass(frozen=True)
class Channels:
    """Stretched uint8 planes by role, and what the files' metadata said."""

    planes: dict[str, np.ndarray]
    pixel_size: float | None
    projected_planes: int

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.planes.values())).shape


def read_channels(files: Mapping[str, BinaryIO], order: ChannelOrder) -> Channels:
    suffixes = {name: split_channel(PurePath(name).name)[1] for name in files}
    # A merged or brightfield picture beside the channels' own files adds nothing.
    stains = [name for name, suffix in suffixes.items() if suffix and not is_not_a_stain(suffix)]
    if len(stains) > 1:
        return _from_separate_files({name: files[name] for name in stains}, suffixes, order)
    candidates = stains or list(files)
    if len(candidates) != 1:
        raise ImageError(f"the {len(files)} files have no channel suffixes, such as _protein and _nucleus")
    name = candidates[0]
    picture = _read(name, files[name], len(order.by_position) or None)
    planes = _split_picture(PurePath(name).name, picture, order)
    stretched = {role: stretch(planes[role]) for role in ROLES if role in planes}
    return Channels(stretched, picture.pixel_size, picture.projected_planes)


def _read(name: str, stream: BinaryIO, channels: int | None) -> Picture:
    try:
        return read_image(stream, channels=channels)
    except ImageError as error:
        raise type(error)(f"{PurePath(name).name}: {error}") from error


def _from_separate_files(
    files: dict[str, BinaryIO], suffixes: dict[str, str], order: ChannelOrder
) -> Channels:
    names = sorted(files, key=lambda name: _natural_order(suffixes[name]))
    labels = [suffixes[name] for name in names]
    if all(role_of_name(label) for label in labels):
        order = ChannelOrder(by_name=order.by_name)  # Named files have no positions to go by.
    file_by_role = {role: name for role, name in zip(assign_roles(labels, order), names, strict=True) if role}
    planes, pixel_size, depth = {}, None, 1
    for role in filter(file_by_role.__contains__, ROLES):
        name = file_by_role[role]
        picture = _planar_as_depth(_read(name, files[name], 1))
        plane = _only_channel(picture)
        if plane is None:
            raise ImageError(f"{PurePath(name).name} is named as one channel, but shows several; rename it")
        planes[role] = stretch(plane)
        pixel_size = pixel_size or picture.pixel_size
        depth = max(depth, picture.projected_planes)
    if len({plane.shape for plane in planes.values()}) > 1:
        sizes = (
            f"{PurePath(file_by_role[role]).name} is {plane.shape[1]} x {plane.shape[0]}"
            for role, plane in planes.items()
        )
        raise ImageError(f"the channels differ in size: {', '.join(sizes)} px")
    return Channels(planes, pixel_size, depth)


def _planar_as_depth(picture: Picture) -> Picture:
    """tifffile saves three or four planes of depth as RGB. A true tint has a blank or a repeated plane."""
    planes = np.moveaxis(picture.pixels, 2, 0)
    if not (picture.is_colour and picture.is_planar and all(map(np.any, planes))) or np.array_equal(
        *planes[:2]
    ):
        return picture
    return replace(picture, pixels=np.fmax.reduce(planes)[..., None], projected_planes=len(planes))


def _only_channel(picture: Picture) -> np.ndarray | None:
    """The plane of a file that is named as one channel, or None if it shows several."""
    pixels = picture.pixels
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    if not picture.is_colour:
        return None
    # JPEG smears a yellow channel's colour as far as a second stain would, so there the name decides.
    tint = tint_of(pixels, sample_side=128, may_mix=not picture.is_lossy)
    if tint is not None:
        return untint(pixels, tint)
    shown = [plane for plane in split_colours(picture) if plane is not None]
    return shown[0] if len(shown) == 1 else None


def _split_picture(name: str, picture: Picture, order: ChannelOrder) -> dict[str, np.ndarray]:
    """The planes by role of a field that is one file."""
    pixels = picture.pixels
    if pixels.shape[2] == 1:
        return {_lone_role(name, "".join(picture.channel_names), order): pixels[..., 0]}
    planes: list[np.ndarray | None]
    names = list(picture.channel_names)
    if _is_rgb(picture):
        tint = tint_of(pixels)
        colour = "" if tint is None else _COLOUR_BY_TINT.get(tuple(np.rint(tint).astype(int)), "")
        if tint is not None and len(order.by_position) != 3:
            return {_lone_role(name, colour, order): untint(pixels, tint)}
        planes, names = split_colours(picture), list(COLOURS[:3])
    else:
        planes = [pixels[..., index] for index in range(pixels.shape[2])]
    roles = assign_roles(names or [""] * len(planes), order)
    found = {role: plane for role, plane in zip(roles, planes, strict=True) if role and plane is not None}
    return found or {"protein": np.zeros(pixels.shape[:2], np.uint8)}


def _is_rgb(picture: Picture) -> bool:
    """Programs also save three or four unrelated channels as planar RGB, or as RGB with a varying alpha."""
    if not picture.is_colour or picture.is_planar or picture.channel_names:
        return False
    alpha = picture.pixels[::8, ::8, 3:]
    return alpha.size == 0 or bool(np.mean(alpha == alpha.max()) > 0.5 and alpha.max() > 0)


def _lone_role(name: str, own_label: str, order: ChannelOrder) -> str:
    """A single channel is what the user, its file name or its label says.

    Failing those it is taken for a nuclear stain, which gives masks and cannot give a wrong location.
    """
    suffix = split_channel(name)[1]
    if len(order.by_position) == 1 or (order.by_name and suffix):
        return str(assign_roles([suffix], order)[0])  # Never None: skipping every channel is refused.
    hints = (role_of_name(text) for text in (suffix, own_label, strip_ending(name)))
    return next(filter(None, hints), "nucleus")


def _natural_order(text: str) -> list[str]:
    return [part.zfill(4) if part.isdigit() else part for part in re.split(r"(\d+)", text.lower())]
