"""Plain, ImageJ and OME TIFF: the channel and depth axes, the pixels, channel names and the pixel size."""

import math
import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from lxml import etree
from tifffile import COMPRESSION, PHOTOMETRIC

from imaging.errors import ImageError
from imaging.io.picture import ImageTooLargeError, Picture, check_sides

MAX_CHANNELS = 16
MAX_PICTURE_BYTES = 2**30
MAX_STACK_BYTES = 4 * 2**30
# The pages of an unnamed axis are channels up to this number, and a z-stack beyond it.
_MAX_UNNAMED_CHANNELS = 6
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)

# Tags up to SampleFormat say how to read the pixels. Vendors' own tags, above it, are often faulty.
_LAST_ESSENTIAL_TAG = 339

_MICRON_SPELLINGS = ("um", "µm", "μm", "\\u00b5m", "micron", "microns", "micrometer")
_MICRONS_PER_UNIT = {"nm": 1e-3, "nanometer": 1e-3, **dict.fromkeys(_MICRON_SPELLINGS, 1.0), "mm": 1e3}
_OME_MICRONS_PER_UNIT = {**_MICRONS_PER_UNIT, "cm": 1e4, "m": 1e6}
# No light microscope is outside this range, so such a value is a default or a print size.
_PLAUSIBLE_MICRONS = (0.005, 20.0)


class TiffReader:
    """Projects a z-stack page by page, so that only one plane of each channel is in memory."""

    def __init__(self, stream: BinaryIO, expected_channels: int | None) -> None:
        self._file = tifffile.TiffFile(stream, name="image.tif", _multifile=False)
        self._first = self._file.pages.first
        self.width, self.height = self._first.imagewidth, self._first.imagelength
        check_sides(self.width, self.height)
        self._pages, self._channels = self._arrange_pages(expected_channels)
        self._check_size()

    def is_complete(self) -> bool:
        # tifffile only logs that a file is cut off, and goes on with fewer pages or tags.
        file, pages = self._file, self._pages
        return (
            len(pages) >= (file.imagej_metadata or {}).get("images", 1)
            and _number_at(file, file.pages.next_page_offset or 0, file.tiff.offsetformat) == 0
            and all(code in self._first.tags for code in _listed_tags(file) if code <= _LAST_ESSENTIAL_TAG)
            and all(page is not None and _has_its_data(page, file.filehandle.size) for page in pages)
        )

    def picture(self) -> Picture:
        projections = [self._project(pages) for pages in self._pages.reshape(self._channels, -1)]
        pixels = projections[0]
        if len(projections) > 1:
            pixels = np.moveaxis(np.concatenate([np.moveaxis(part, 2, 0) for part in projections]), 0, 2)
        is_colour = self._channels == 1 and self._first.photometric in _COLOUR
        names = _channel_names(self._file)
        return Picture(
            self._to_rgb(pixels) if is_colour else pixels,
            is_colour,
            channel_names=names if len(names) == pixels.shape[2] else (),
            pixel_size=_pixel_size(self._file),
            projected_planes=len(self._pages) // self._channels,
            is_planar=self._first.axes.startswith("S"),
            is_lossy=self._first.compression == COMPRESSION.JPEG,
        )

    def palette_indices(self) -> np.ndarray | None:
        is_palette = self._first.photometric == PHOTOMETRIC.PALETTE and len(self._pages) == 1
        return self._first.asarray() if is_palette else None

    def _arrange_pages(self, expected_channels: int | None) -> tuple[np.ndarray, int]:
        """The pages in channel-major order, and the number of channels that they hold."""
        series = [one for one in self._file.series if one.keyframe.shape == self._first.shape]
        if len(series) > 1 and (self._file.is_ome or len(series[0]) > 1):
            raise ImageError(f"the TIFF holds {len(series)} separate images; save each as its own file")
        page_list: list[Any] = [page for one in series for page in one]
        outer = len(series[0].shape) - len(self._first.shape)
        axes, sizes = series[0].axes[:outer], series[0].shape[:outer]
        if math.prod(sizes) > len(page_list):
            raise ImageError("the TIFF file is cut off, or is an ImageJ stack of over 4 GB")
        if math.prod(sizes) != len(page_list):
            axes, sizes = "Q", (len(page_list),)
        pages = np.fromiter(page_list, object, len(page_list)).reshape(sizes)
        axis = _channel_axis(axes, sizes, expected_channels if self._first.samplesperpixel == 1 else 1)
        if axis is None:
            return pages.ravel(), 1
        return np.moveaxis(pages, axis, 0).ravel(), sizes[axis]

    def _check_size(self) -> None:
        channels = self._channels * self._first.samplesperpixel
        if channels > MAX_CHANNELS:
            raise ImageTooLargeError(f"the TIFF has {channels} channels; the limit is {MAX_CHANNELS}")
        if self._first.dtype is None or self._first.dtype.kind not in "buif":
            raise ImageError("the TIFF's samples are neither integers nor real numbers")
        tile_bytes = math.prod(self._first.chunks) * self._first.dtype.itemsize
        plane_bytes = max(self._first.nbytes * self._channels, tile_bytes)
        for what, size, limit in (
            ("one plane of the TIFF", plane_bytes, MAX_PICTURE_BYTES),
            ("the TIFF stack", self._first.nbytes * len(self._pages), MAX_STACK_BYTES),
        ):
            if size > limit:
                raise ImageTooLargeError(f"{what} takes {size / 2**30:.1f} GB; the limit is {limit >> 30} GB")

    def _project(self, pages: np.ndarray) -> np.ndarray:
        projection = self._decode(pages[0])
        for page in pages[1:]:
            np.fmax(projection, self._decode(page), out=projection)
        return projection

    def _decode(self, page: tifffile.TiffPage | tifffile.TiffFrame) -> np.ndarray:
        planes, depth, height, width, samples = self._first.shaped
        if depth > 1:
            raise ImageError("the TIFF is stored as a volume; save it with one page per plane")
        if page.nbytes != self._first.nbytes:  # The limits were checked on the first page.
            raise ImageError("the TIFF's pages differ in size")
        pixels = page.asarray(maxworkers=1).reshape(planes, height, width, samples)
        pixels = np.moveaxis(pixels[..., 0], 0, 2) if planes > 1 else pixels[0]
        return pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels

    def _to_rgb(self, pixels: np.ndarray) -> np.ndarray:
        photometric = self._first.photometric
        if photometric == PHOTOMETRIC.PALETTE and self._first.colormap is not None:
            colours = self._first.colormap.T
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0]]
        if photometric == PHOTOMETRIC.SEPARATED:
            white = np.iinfo(pixels.dtype).max
            brightness = 1 - pixels[..., 3:4] / np.float32(white)
            return ((white - pixels[..., :3]) * brightness).astype(pixels.dtype)
        if photometric == PHOTOMETRIC.YCBCR and self._first.compression != COMPRESSION.JPEG:
            raise ImageError("the TIFF holds raw YCbCr; save it as RGB")
        return pixels


def _channel_axis(axes: str, sizes: tuple[int, ...], expected: int | None) -> int | None:
    """Which of the axes that run over pages holds channels. One more axis is allowed, as depth."""
    long_axes = [index for index, size in enumerate(sizes) if size > 1]
    for index in long_axes:
        if axes[index] == "T":
            raise ImageError(f"the TIFF is a time series of {sizes[index]} frames; save one frame per file")
    named = [index for index in long_axes if axes[index] in "CS"]
    unnamed = [index for index in long_axes if axes[index] != "Z" and sizes[index] <= _MAX_UNNAMED_CHANNELS]
    # ImageJ's "Images to Stack" calls channels slices, so the expected number overrides a depth axis.
    matching = [index for index in long_axes if sizes[index] == expected]
    candidates = named or matching or ([] if expected == 1 else unnamed)
    if len(candidates) > 1 or len(long_axes) - len(candidates) > 1:
        raise ImageError(
            f"the TIFF's pages form a {' x '.join(map(str, sizes))} grid, and it does not say which axis "
            "holds channels; save it as ImageJ TIFF or OME-TIFF"
        )
    return candidates[0] if candidates else None


def _has_its_data(page: tifffile.TiffPage | tifffile.TiffFrame, file_size: int) -> bool:
    ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    return bool(ends) and max(ends) <= file_size


def _listed_tags(file: tifffile.TiffFile) -> Iterator[int]:
    layout, start = file.tiff, file.pages.first.offset
    for index in range(_number_at(file, start, layout.tagnoformat)):
        yield _number_at(file, start + layout.tagnosize + index * layout.tagsize, f"{file.byteorder}H")


def _number_at(file: tifffile.TiffFile, offset: int, number_format: str) -> int:
    file.filehandle.seek(offset)
    return int(struct.unpack(number_format, file.filehandle.read(struct.calcsize(number_format)))[0])


def _channel_names(file: tifffile.TiffFile) -> tuple[str, ...]:
    if (pixels := _ome_pixels(file)) is not None:
        names = tuple(one.get("Name") or one.get("Fluor") or "" for one in pixels.iterfind("{*}Channel"))
        return names if any(names) else ()
    imagej = file.imagej_metadata or {}
    labels = imagej.get("Labels", ())
    labels = [labels] if isinstance(labels, str) else labels
    # Channels vary fastest in an ImageJ hyperstack, and a label's later lines are metadata.
    return tuple(label.partition("\n")[0] for label in labels[: imagej.get("channels", 1)])


def _pixel_size(file: tifffile.TiffFile) -> float | None:
    """Microns per pixel. Resolution tags count only where ImageJ's description gives them a small unit."""
    page = file.pages.first
    if (pixels := _ome_pixels(file)) is not None:
        unit = _OME_MICRONS_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "µm"), math.nan)
        size = _number(pixels.get("PhysicalSizeX")) * unit
    elif file.imagej_metadata and page.resolution[0] > 0:
        unit = _MICRONS_PER_UNIT.get(str(file.imagej_metadata.get("unit")).lower(), math.nan)
        size = unit / page.resolution[0]
    elif file.is_lsm and file.lsm_metadata:
        size = file.lsm_metadata["VoxelSizeX"] * 1e6
    elif aperio := re.search(r"\bMPP\s*=\s*([\d.,]+)", page.description):
        size = _number(aperio[1])
    else:
        return None
    return size if _PLAUSIBLE_MICRONS[0] <= size <= _PLAUSIBLE_MICRONS[1] else None


def _ome_pixels(file: tifffile.TiffFile) -> Any:
    if not file.ome_metadata:
        return None
    parser = etree.XMLParser(resolve_entities=False)
    return etree.fromstring(file.ome_metadata.encode(), parser).find(".//{*}Pixels")


def _number(text: str | None) -> float:
    return float(text.replace(",", ".")) if text else math.nan
