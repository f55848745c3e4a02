from dataclasses import dataclass

import cv2
import numpy as np

REFERENCES = ("nucleus", "microtubules", "er")
ROLES = ("protein", *REFERENCES)


@dataclass(frozen=True)
class FieldImage:
    """A field's channels on one grid.

    `planes` maps a role to a uint8 plane with the camera offset removed and the contrast
    stretched, so that bit depth and gain do not show. Only the protein is always present.
    `pixel_size` is in microns.
    """

    planes: dict[str, np.ndarray]
    pixel_size: float

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.planes["protein"].shape
        return height, width

    def resampled(self, pixel_size: float) -> "FieldImage":
        """The same field on a grid of `pixel_size` microns."""
        scale = self.pixel_size / pixel_size
        height, width = (max(1, round(side * scale)) for side in self.shape)
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        planes = {
            role: cv2.resize(plane, (width, height), interpolation=interpolation)
            for role, plane in self.planes.items()
        }
        return FieldImage(planes, pixel_size)
