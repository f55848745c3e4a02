"""Small pictures of stored cores. Reports use them, so this loads none of the compiled analyses."""

import io
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from atlas.models import Blob
from imaging.io import inspect_image, read_image
from imaging.tissue.loading import to_rgb

THUMBNAIL_QUALITY = 80


def core_pixels(stream: BinaryIO) -> np.ndarray:
    """Uint8 RGB, or one plane if the image is grey: such a core cannot be scored, but it can be shown."""
    picture = read_image(stream)
    if picture.is_colour:
        return to_rgb(picture)
    grey = np.nan_to_num(picture.pixels[..., 0].astype(np.float32))
    return cv2.convertScaleAbs(grey, alpha=255 / (float(grey.max()) or 1))


def core_thumbnail(blob: Blob, *, side: int) -> bytes:
    """A JPEG of at most `side` pixels a side. Raises ImageError if the file is damaged."""
    with blob.open() as stream:
        inspect_image(stream)
        # Pillow decodes a JPEG at a fraction of its size, for a fraction of the time.
        picture = Image.open(stream) if blob.extension == "jpg" else Image.fromarray(core_pixels(stream))
        picture.thumbnail((side, side))
        encoded = io.BytesIO()
        picture.convert("RGB").save(encoded, "JPEG", quality=THUMBNAIL_QUALITY)
    return encoded.getvalue()
