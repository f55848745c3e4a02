"""Small pictures of stored cores."""

import io

from PIL import Image

from atlas.models import Blob
from imaging.reading import read_image
from imaging.tissue.brightfield import to_rgb

JPEG_QUALITY = 80


def core_thumbnail(blob: Blob, *, side: int) -> bytes:
    """A JPEG of at most `side` pixels a side."""
    with blob.open() as stream:
        # Pillow decodes a JPEG at a fraction of its size, for a fraction of the time.
        picture = (
            Image.open(stream) if blob.extension == "jpg" else Image.fromarray(to_rgb(read_image(stream)))
        )
        picture.thumbnail((side, side))
        encoded = io.BytesIO()
        picture.convert("RGB").save(encoded, "JPEG", quality=JPEG_QUALITY)
    return encoded.getvalue()
