"""Plain, ImageJ and OME TIFF: finds the channel and depth axes, and projects page by page."""

import math
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from imaging.errors import ImageError
from imaging.io.picture import ImageTooLargeError, Picture, check_sides
from imaging.io.tiff_damage import is_whole
from imaging.io.tiff_metadata import channel_names, pixel_size

MAX_CHANNELS = 16
MAX_PICTURE_BYTES = 2**30
MAX_STACK_BYTES = 4 * 2**30
# Pages that the file does not explain are channels up to this number, and a z-stack beyond it.
_MOST_UNEXPLAINED_CHANNELS = 6
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED)


class TiffFile:
    def __init__(self, stream: BinaryIO, expected_channels: int | None = None) -> None:
        self._file = tifffile.TiffFile(stream, name="image.tif", _multifile=False)
        self._first = self._file.pages.first
        self.width, self.height = self._first.imagewidth, self._first.imagelength
        check_sides(self.width, self.height)
        self._pages, self._channels = self._arrange_pages(expected_channels)
        self._check_size()

    def is_whole(self) -> bool:
        return is_whole(self._file, self._pages)

    def picture(self) -> Picture:
        projections = [self._project(pages) for pages in self._pages.reshape(self._channels, -1)]
        pixels = projections[0]
        if len(projections) > 1:
            pixels = np.moveaxis(np.concatenate([np.moveaxis(part, 2, 0) for part in projections]), 0, 2)
        is_colour = self._channels == 1 and self._first.photometric in _COLOUR
        names = channel_names(self._file)
        return Picture(
            self._to_rgb(pixels) if is_colour else pixels,
            is_colour,
            channel_names=names if len(names) == pixels.shape[2] else (),
            pixel_size=pixel_size(self._file),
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
        for what, size, limit in (
            (
                "one plane of the TIFF",
                max(self._first.nbytes * self._channels, tile_bytes),
                MAX_PICTURE_BYTES,
            ),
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
            return ((white - pixels[..., :3]) * (1 - pixels[..., 3:4] / np.float32(white))).astype(
                pixels.dtype
            )
        if photometric == PHOTOMETRIC.YCBCR and self._first.compression != COMPRESSION.JPEG:
            raise ImageError("the TIFF holds raw YCbCr; save it as RGB")
        return pixels


def _channel_axis(axes: str, sizes: tuple[int, ...], expected: int | None) -> int | None:
    """Which of the axes that run over pages holds channels. The one other allowed is taken as depth."""
    long_axes = [index for index, size in enumerate(sizes) if size > 1]
    for index in long_axes:
        if axes[index] == "T":
            raise ImageError(f"the TIFF is a time series of {sizes[index]} frames; save one frame per file")
    named = [index for index in long_axes if axes[index] in "CS"]
    unexplained = [
        index for index in long_axes if axes[index] != "Z" and sizes[index] <= _MOST_UNEXPLAINED_CHANNELS
    ]
    # ImageJ's "Images to Stack" calls channels slices, so the expected number outranks a depth axis.
    matching = [index for index in long_axes if sizes[index] == expected]
    candidates = named or matching or ([] if expected == 1 else unexplained)
    if len(candidates) > 1 or len(long_axes) - len(candidates) > 1:
        raise ImageError(
            f"the TIFF's pages form a {' x '.join(map(str, sizes))} grid, and it does not say which axis "
            "holds channels; save it as ImageJ TIFF or OME-TIFF"
        )
    return candidates[0] if candidates else None
