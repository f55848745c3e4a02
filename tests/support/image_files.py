"""Image files in memory, written as other programs write them."""

import io

import numpy as np
import tifffile
from PIL import Image


def tiff(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return io.BytesIO(stream.getvalue())


def pillow(pixels, image_format="PNG", **options):
    stream = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.ascontiguousarray(pixels))
    image.save(stream, image_format, **options)
    return io.BytesIO(stream.getvalue())
