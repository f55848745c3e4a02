"""Reads a field's files into one plane per role: separate channels, multi-channel files and composites."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import BinaryIO

import cv2
import numpy as np

from imaging.errors import ImageError
from imaging.fluorescence.channels import (
    COLOURS,
    ChannelOrder,
    assign_roles,
    is_merge_or_brightfield,
    role_of_name,
)
from imaging.fluorescence.field_image import ROLES, stretch, subsample
from imaging.fluorescence.grouping import split_channel
from imaging.io import Picture, read_image, strip_ending
from imaging.statistics import quantile

_COLOUR_BY_TINT = {(1, 0, 0): "red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow"}

# Shares of the brightest colour. JPEG leaks each colour into the others.
_JPEG_LEAK = 0.13
_LOSSLESS_LEAK = 0.04
_PURE_TINT_TOLERANCE = 0.2
_MIXED_TINT_TOLERANCE = 0.1
_BLUR_SIDE = 4
_WHITE_SHARE = 0.8
_MIN_BAR_SHARE = 0.02
_BAR_MARGIN = 4
_BAR_ZONE_SHARE = 0.2


@dataclass(frozen=True)
class Channels:
    """Stretched (height, width) uint8 planes by role, and the files' pixel size (microns) and z depth."""

    planes: dict[str, np.ndarray]
    pixel_size: float | None
    projected_planes: int

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.planes.values())).shape


def read_channels(files: Mapping[str, BinaryIO], order: ChannelOrder) -> Channels:
    """Reads the files of one field, given by name. Raises ImageError if their roles or sizes do not fit."""
    suffixes = {name: split_channel(PurePath(name).name)[1] for name in files}
    # A merged or brightfield picture beside the channels' own files adds nothing.
    stains = [name for name, suffix in suffixes.items() if suffix and not is_merge_or_brightfield(suffix)]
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
    fills_planes = picture.is_colour and picture.is_planar and all(map(np.any, planes))
    if not fills_planes or np.array_equal(*planes[:2]):
        return picture
    return replace(picture, pixels=np.fmax.reduce(planes)[..., None], projected_planes=len(planes))


def _only_channel(picture: Picture) -> np.ndarray | None:
    """The plane of a file that is named as one channel, or None if it shows several."""
    pixels = picture.pixels
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    if not picture.is_colour:
        return None
    # JPEG distorts a yellow tint as much as a second stain would, so there the file name decides.
    tint = _tint_of(pixels, sample_side=128, may_mix=not picture.is_lossy)
    if tint is not None:
        return _untint(pixels, tint)
    shown = [plane for plane in _split_colours(picture) if plane is not None]
    return shown[0] if len(shown) == 1 else None


def _split_picture(name: str, picture: Picture, order: ChannelOrder) -> dict[str, np.ndarray]:
    """The planes by role of a field that is one file."""
    pixels = picture.pixels
    if pixels.shape[2] == 1:
        return {_single_channel_role(name, "".join(picture.channel_names), order): pixels[..., 0]}
    planes: list[np.ndarray | None]
    names = list(picture.channel_names)
    if _is_rgb(picture):
        tint = _tint_of(pixels)
        colour = "" if tint is None else _COLOUR_BY_TINT.get(tuple(np.rint(tint).astype(int)), "")
        if tint is not None and len(order.by_position) != 3:
            return {_single_channel_role(name, colour, order): _untint(pixels, tint)}
        planes, names = _split_colours(picture), list(COLOURS[:3])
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


def _single_channel_role(name: str, own_label: str, order: ChannelOrder) -> str:
    """The role of a field's only channel: from the user's order, its file name or its label.

    The default is the nucleus, which gives masks and cannot give a wrong location.
    """
    suffix = split_channel(name)[1]
    if len(order.by_position) == 1 or (order.by_name and suffix):
        return str(assign_roles([suffix], order)[0])  # Never None: skipping every channel is refused.
    hints = (role_of_name(text) for text in (suffix, own_label, strip_ending(name)))
    return next(filter(None, hints), "nucleus")


def _natural_order(text: str) -> list[str]:
    return [part.zfill(4) if part.isdigit() else part for part in re.split(r"(\d+)", text.lower())]


def _split_colours(picture: Picture) -> list[np.ndarray | None]:
    """The red, green and blue planes without any scale bar, and None for a colour that shows nothing."""
    planes = [np.array(picture.pixels[..., index]) for index in range(3)]
    _erase_scale_bars(planes)
    red, green, blue = (_smooth_signal(plane) for plane in planes)
    # A reference covers much of a field, but the protein may be one small spot.
    peaks = [quantile(red, 0.999), float(green.max()), quantile(blue, 0.999)]
    threshold = (_JPEG_LEAK if picture.is_lossy else _LOSSLESS_LEAK) * max(peaks)
    return [plane if peak > threshold else None for plane, peak in zip(planes, peaks, strict=True)]


def _tint_of(rgb: np.ndarray, *, sample_side: int = 256, may_mix: bool = True) -> np.ndarray | None:
    """The colour of a picture that shows one channel, scaled to a largest part of 1; None for a composite."""
    colours = _smooth_signal(rgb[..., :3], sample_side).reshape(-1, 3)
    direction = np.abs(np.linalg.eigh(colours.T @ colours)[1][:, 2])
    along = colours @ direction
    if along.max() <= 0:
        return np.ones(3)
    off_line = np.abs(colours - np.outer(along, direction))
    tint = direction / direction.max()
    # Two colocalised stains also give a mixed colour, so a mixed tint must fit more closely than a pure one.
    tolerance = _MIXED_TINT_TOLERANCE if may_mix and np.sort(tint)[1] > 0.4 else _PURE_TINT_TOLERANCE
    return tint if quantile(off_line, 0.9999) <= tolerance * quantile(along, 0.9999) else None


def _untint(rgb: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """The one channel that a tinted picture shows. Green is preferred, because JPEG preserves it best."""
    index = int(np.argmax(tint * [1.05, 1.1, 1]))
    if rgb.dtype == np.uint8 and rgb.flags.c_contiguous:
        return cv2.extractChannel(rgb, index)
    return np.ascontiguousarray(rgb[..., index])


def _smooth_signal(pixels: np.ndarray, sample_side: int = 512) -> np.ndarray:
    smooth = cv2.blur(np.nan_to_num(subsample(pixels, sample_side), posinf=0, neginf=0), (_BLUR_SIDE,) * 2)
    return smooth - smooth.min(axis=0).min(axis=0)


def _erase_scale_bars(planes: list[np.ndarray]) -> None:
    """Blanks white horizontal bars near the top or bottom edge, with their captions."""
    height, width = planes[0].shape
    white_level = _WHITE_SHARE * max(float(np.nanmax(plane, initial=0)) for plane in planes)
    zone = max(1, round(_BAR_ZONE_SHARE * height))
    for rows in (slice(0, zone), slice(height - zone, height)):
        bands = [plane[rows] for plane in planes]
        white = (np.minimum.reduce(bands) > white_level).view(np.uint8)
        ink = np.zeros_like(white)
        for left, top, length, thickness, area in cv2.connectedComponentsWithStats(white)[2][1:]:
            is_bar = length >= max(5 * thickness, _MIN_BAR_SHARE * width, 12)
            if is_bar and area > 0.85 * length * thickness:
                reach = length // 2
                around = np.s_[max(0, top - reach) : top + reach, max(0, left - reach) : left + 3 * reach]
                ink[around] = white[around]
        if ink.any():
            covered = cv2.dilate(ink, np.ones((2 * _BAR_MARGIN + 1,) * 2, np.uint8)).view(bool)
            for band in bands:
                band[covered] = quantile(band, 0.1)
