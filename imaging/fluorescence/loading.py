"""Loads a field: its channels, its nuclei and its pixel size."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

from imaging.fluorescence.channel_files import Channels, read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.references import misleading_references
from imaging.fluorescence.segmentation.nuclei import Nuclei, find_nuclei
from imaging.io import ImageTooLargeError
from imaging.options import check_pixel_size

TYPICAL_NUCLEUS_MICRONS = 16.0
PLAUSIBLE_NUCLEUS_MICRONS = (6.0, 32.0)
POSSIBLE_NUCLEUS_MICRONS = (1.5, 50.0)
MAX_FIELD_MICRONS = 7000
# With nothing to go by: a confocal microscope's usual sampling, but no narrower a field than a cell or two.
_ASSUMED_PIXEL_SIZE = 0.08
_NARROWEST_ASSUMED_FIELD_MICRONS = 65.0


@dataclass(frozen=True)
class LoadedField:
    """`pixel_size_source` is given, metadata, nuclei or assumed. `nuclei` is None with no nucleus channel.

    The image has the same `pixel_size`, unless that would make the nuclei impossibly large or small.
    """

    image: FieldImage
    pixel_size: float
    pixel_size_source: str
    pixel_size_contradicted: bool
    projected_planes: int
    nuclei: Nuclei | None
    ignored_references: tuple[str, ...]


def load_field(
    files: Mapping[str, BinaryIO], *, channels: str = "", pixel_size: float | None = None
) -> LoadedField:
    """Reads the files of one field. Their names, the keys of `files`, tell their channels."""
    return with_scale(read_channels(files, parse_channel_order(channels)), pixel_size)


def with_scale(channels: Channels, given: float | None, nuclei: Nuclei | None = None) -> LoadedField:
    """Finds the nuclei unless they are given, and settles the pixel size."""
    check_pixel_size(given)
    if nuclei is None and "nucleus" in channels.planes:
        nuclei = find_nuclei(channels.planes["nucleus"])
    side = max(channels.shape)
    estimate = (
        TYPICAL_NUCLEUS_MICRONS / nuclei.diameter_in(channels.shape) if nuclei and nuclei.count else None
    )
    sizes = {
        "given": given,
        "metadata": channels.pixel_size,
        "nuclei": estimate,
        "assumed": max(_ASSUMED_PIXEL_SIZE, _NARROWEST_ASSUMED_FIELD_MICRONS / side),
    }
    source, pixel_size = next((source, size) for source, size in sizes.items() if size)
    estimate = estimate or pixel_size
    nucleus_microns = TYPICAL_NUCLEUS_MICRONS * pixel_size / estimate
    working_size = pixel_size if _within(nucleus_microns, POSSIBLE_NUCLEUS_MICRONS) else estimate
    if side * working_size > MAX_FIELD_MICRONS:
        raise ImageTooLargeError(
            f"at {working_size:.3g} µm a pixel the field is {side * working_size / 1000:,.1f} mm wide; "
            f"the limit is {MAX_FIELD_MICRONS / 1000:g} mm, so check the pixel size or split it into tiles"
        )
    ignored = misleading_references(channels.planes, nuclei)
    planes = {role: plane for role, plane in channels.planes.items() if role not in ignored}
    return LoadedField(
        image=FieldImage(planes or channels.planes, working_size),
        pixel_size=pixel_size,
        pixel_size_source=source,
        pixel_size_contradicted=not _within(nucleus_microns, PLAUSIBLE_NUCLEUS_MICRONS),
        projected_planes=channels.projected_planes,
        nuclei=nuclei,
        ignored_references=ignored,
    )


def _within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]
