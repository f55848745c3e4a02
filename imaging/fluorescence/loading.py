"""Loads a field: reads its channels, finds its nuclei and pixel size, and drops misleading references."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np

from imaging.errors import check_pixel_size
from imaging.fluorescence.channel_files import Channels, read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.field_image import CYTOPLASM_STAINS, NOISE_SNR, FieldImage, signal_to_noise
from imaging.fluorescence.segmentation.nuclei import Nuclei, find_nuclei
from imaging.io import ImageTooLargeError
from imaging.planes import blur, resize
from imaging.statistics import quantile

TYPICAL_NUCLEUS_MICRONS = 16.0
PLAUSIBLE_NUCLEUS_MICRONS = (6.0, 32.0)
POSSIBLE_NUCLEUS_MICRONS = (1.5, 50.0)
MAX_FIELD_MICRONS = 7000
# Without metadata or nuclei, assume a typical confocal pixel, in a field at least a cell or two wide.
_ASSUMED_PIXEL_SIZE = 0.08
_MIN_ASSUMED_FIELD_MICRONS = 65.0

_COARSE_SHAPE = (64, 64)
# Microtubules and ER correlate at 0.7 or more in most fields, and under 0.2 between different fields.
_MIN_CORRELATION = 0.3
_RING = (0.1, 0.4)  # Outside the nuclei, in their diameters.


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
    """Reads the files of one field. Their names, the keys of `files`, identify the channels.

    `channels` is as for `--channels`. `pixel_size` is in microns, and overrides the metadata.
    """
    return field_from_channels(read_channels(files, parse_channel_order(channels)), pixel_size)


def field_from_channels(channels: Channels, given: float | None, nuclei: Nuclei | None = None) -> LoadedField:
    """Finds the nuclei if none are passed, and chooses the pixel size. `given` is the user's, in microns."""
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
        "assumed": max(_ASSUMED_PIXEL_SIZE, _MIN_ASSUMED_FIELD_MICRONS / side),
    }
    source, pixel_size = next((source, size) for source, size in sizes.items() if size)
    estimate = estimate or pixel_size
    nucleus_microns = TYPICAL_NUCLEUS_MICRONS * pixel_size / estimate
    plausible, possible = (
        low <= nucleus_microns <= high for low, high in (PLAUSIBLE_NUCLEUS_MICRONS, POSSIBLE_NUCLEUS_MICRONS)
    )
    working_size = pixel_size if possible else estimate
    if side * working_size > MAX_FIELD_MICRONS:
        raise ImageTooLargeError(
            f"at {working_size:.3g} µm a pixel the field is {side * working_size / 1000:,.1f} mm wide; "
            f"the limit is {MAX_FIELD_MICRONS / 1000:g} mm, so check the pixel size or split it into tiles"
        )
    ignored = _misleading_references(channels.planes, nuclei)
    planes = {role: plane for role, plane in channels.planes.items() if role not in ignored}
    return LoadedField(
        image=FieldImage(planes or channels.planes, working_size),
        pixel_size=pixel_size,
        pixel_size_source=source,
        pixel_size_contradicted=not plausible,
        projected_planes=channels.projected_planes,
        nuclei=nuclei,
        ignored_references=ignored,
    )


def _misleading_references(planes: Mapping[str, np.ndarray], nuclei: Nuclei | None) -> tuple[str, ...]:
    """The cytoplasm stains that are blank or, if the two disagree, the one that surrounds the nuclei less."""
    stains = {role: planes[role] for role in CYTOPLASM_STAINS if role in planes}
    blank = tuple(role for role, plane in stains.items() if signal_to_noise(plane) <= NOISE_SNR)
    if blank or len(stains) < 2 or nuclei is None or not nuclei.count:
        return blank
    first, second = (np.sqrt(resize(plane, _COARSE_SHAPE), dtype=np.float32) for plane in stains.values())
    if cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item() >= _MIN_CORRELATION:
        return ()
    distance = nuclei.distances()
    ring = (distance > _RING[0]) & (distance < _RING[1])
    if not ring.any():
        return ()
    return (min(stains, key=lambda role: _ring_brightness(stains[role], ring, nuclei.diameter)),)


def _ring_brightness(stain: np.ndarray, ring: np.ndarray, diameter: float) -> float:
    """How bright the dimmer part of the ring is, as a share of the stain's bright parts."""
    smooth = blur(resize(stain, ring.shape), 0.1 * diameter)
    return quantile(smooth[ring], 0.25) / max(1, quantile(smooth, 0.99))
