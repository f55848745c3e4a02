"""What a reader of an image format provides, and the limit on an image's size."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from imaging.errors import ImageError

MAX_SIDE = 10_000


class ImageTooLargeError(ImageError):
    """An image is past a size limit."""


@dataclass(frozen=True)
class ImageHeader:
    format: str
    extension: str
    width: int
    height: int


@dataclass(frozen=True)
class Picture:
    """A decoded image.

    `pixels` is (height, width, channels) in the file's own dtype. `is_colour` marks an RGB picture,
    whose fourth channel, if any, is alpha. `is_planar` marks one stored colour by colour, which is also
    how some programs save three or four unrelated channels. `pixel_size` is in microns, and never comes
    from DPI. `projected_planes` is the depth of the z-stack that was projected, and 1 for a flat image.
    """

    pixels: np.ndarray
    is_colour: bool
    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    projected_planes: int = 1
    is_planar: bool = False
    is_lossy: bool = False


class ImageReader(Protocol):
    """One open file. Its constructor reads only the header, so that limits are checked before any pixel."""

    width: int
    height: int

    def is_complete(self) -> bool:
        """False if the file is cut off. Decodes no pixels."""

    def picture(self) -> Picture: ...

    def palette_indices(self) -> np.ndarray | None:
        """The (height, width) indices of an image with a palette, which in a mask are its labels."""


def check_sides(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise ImageTooLargeError(
            f"the image is {width:,} x {height:,} px; the limit is {MAX_SIDE:,} px a side"
        )
    if min(width, height) < 1:
        raise ImageError("the image has no pixels")
