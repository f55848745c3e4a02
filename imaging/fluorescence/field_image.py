from dataclasses import dataclass

import numpy as np

from imaging.planes import rescale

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

    def resampled(self, pixel_size: float) -> FieldImage:
        """The same field on a grid of `pixel_size` microns."""
        scale = self.pixel_size / pixel_size
        return FieldImage({role: rescale(plane, scale) for role, plane in self.planes.items()}, pixel_size)
