from dataclasses import dataclass

import cv2
import numpy as np

REFERENCES = ("nucleus", "microtubules", "er")
CYTOPLASM_STAINS = ("microtubules", "er")
ROLES = ("protein", *REFERENCES)


@dataclass(frozen=True)
class FieldImage:
    """A field's channels on one grid.

    `planes` maps a role to a uint8 plane with the camera offset removed and the contrast
    stretched, so that bit depth and gain do not show. Any role may be absent, but a field
    without the protein can only be segmented. `pixel_size` is in microns.
    """

    planes: dict[str, np.ndarray]
    pixel_size: float

    @property
    def shape(self) -> tuple[int, int]:
        height, width = next(iter(self.planes.values())).shape
        return height, width

    def resampled(self, pixel_size: float) -> "FieldImage":
        """The same field on a grid of `pixel_size` microns."""
        scale = self.pixel_size / pixel_size
        return FieldImage({role: rescale(plane, scale) for role, plane in self.planes.items()}, pixel_size)


def rescale(plane: np.ndarray, scale: float) -> np.ndarray:
    """The plane with its sides multiplied by `scale`, averaging where it shrinks."""
    height, width = (max(1, round(side * scale)) for side in plane.shape[:2])
    return resize(plane, (height, width))


def resize(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape
    # OpenCV halves an image some twenty times faster than it averages by any other factor.
    while (
        plane.shape[0] >= 2 * height
        and plane.shape[1] >= 2 * width
        and not (plane.shape[0] | plane.shape[1]) & 1
    ):
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    interpolation = cv2.INTER_AREA if height < plane.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(plane, (width, height), interpolation=interpolation)
