"""Loads a field: its channels, its nuclei and its pixel size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

from imaging.errors import ImageError
from imaging.fluorescence.channel_files import Channels, read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.contrast import NOISE_STRUCTURE, structure_to_noise
from imaging.fluorescence.field_image import CYTOPLASM_STAINS, FieldImage
from imaging.fluorescence.segmentation.nuclei import Nuclei, find_nuclei

TYPICAL_NUCLEUS_MICRONS = 16.0
PLAUSIBLE_NUCLEUS_MICRONS = (7.0, 32.0)
# With nothing to go by: a confocal microscope's usual sampling, but no narrower a field than a cell or two.
_ASSUMED_PIXEL_SIZE = 0.08
_NARROWEST_ASSUMED_FIELD_MICRONS = 65.0


@dataclass(frozen=True)
class LoadedField:
    """`pixel_size_source` is given, metadata, nuclei or assumed. `nuclei` is None with no nucleus channel."""

    image: FieldImage
    pixel_size_source: str
    projected_planes: int
    nuclei: Nuclei | None

    @property
    def nuclei_contradict_pixel_size(self) -> bool:
        if self.nuclei is None or not self.nuclei.count:
            return False
        smallest, largest = PLAUSIBLE_NUCLEUS_MICRONS
        return not smallest <= self.nuclei.diameter_in(self.image.shape) * self.image.pixel_size <= largest


def load_field(
    files: Mapping[str, BinaryIO], *, channels: str = "", pixel_size: float | None = None
) -> LoadedField:
    """Reads the files of one field. Their names, the keys of `files`, tell their channels."""
    return with_scale(read_channels(files, parse_channel_order(channels)), pixel_size)


def with_scale(channels: Channels, pixel_size: float | None, nuclei: Nuclei | None = None) -> LoadedField:
    """Finds the nuclei unless they are given, and settles the pixel size."""
    if pixel_size is not None and not (math.isfinite(pixel_size) and pixel_size > 0):
        raise ImageError(f"the pixel size must be a number of microns above 0, not {pixel_size}")
    if nuclei is None and "nucleus" in channels.planes:
        nuclei = find_nuclei(channels.planes["nucleus"])
    if pixel_size is not None:
        source = "given"
    elif channels.pixel_size is not None:
        pixel_size, source = channels.pixel_size, "metadata"
    elif nuclei is not None and nuclei.count:
        pixel_size, source = TYPICAL_NUCLEUS_MICRONS / nuclei.diameter_in(channels.shape), "nuclei"
    else:
        pixel_size = max(_ASSUMED_PIXEL_SIZE, _NARROWEST_ASSUMED_FIELD_MICRONS / max(channels.shape))
        source = "assumed"
    # A reference that shows only noise is missing, rather than a sign that cells have no cytoplasm.
    planes = {
        role: plane
        for role, plane in channels.planes.items()
        if role not in CYTOPLASM_STAINS or structure_to_noise(plane) > NOISE_STRUCTURE
    }
    return LoadedField(
        FieldImage(planes or channels.planes, pixel_size), source, channels.projected_planes, nuclei
    )
