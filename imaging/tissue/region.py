"""The part of an image that a user wants scored: a mask image, or annotations exported from QuPath."""

import json
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import cv2
import numpy as np

from imaging.errors import ImageError
from imaging.io import looks_like_image, read_image
from imaging.planes import Pyramid, scaled_shape

MASK_SIDE = 3000
_SUBPIXEL_BITS = 4


def read_region(data: bytes, *, width: int, height: int) -> np.ndarray:
    """A boolean mask that covers an image of this size, though with at most MASK_SIDE pixels a side."""
    if looks_like_image("", BytesIO(data)):
        mask = _from_image(data, width, height)
    else:
        mask = _from_geojson(data, width, height)
    if not mask.any():
        raise ImageError(
            f"the region covers no part of the {width} x {height} px image; "
            "its coordinates must be this image's, not the whole slide's"
        )
    return mask


def _from_image(data: bytes, width: int, height: int) -> np.ndarray:
    try:
        picture = read_image(BytesIO(data))
    except ImageError as error:
        raise ImageError(f"the region mask cannot be read: {error}") from error
    mask_height, mask_width, channels = picture.pixels.shape
    if abs(mask_width * height - mask_height * width) > max(width, height) + 0.005 * mask_width * height:
        raise ImageError(
            f"the region mask is {mask_width} x {mask_height} px, "
            f"which is not the shape of the {width} x {height} px image"
        )
    alpha = picture.pixels[..., 3] if picture.is_colour and channels > 3 else None
    if alpha is not None and alpha.min() == 0:
        inside = alpha > 0
    else:
        values = picture.pixels[..., :3].max(axis=2)
        inside = values > (values.max() / 2 if picture.is_lossy else 0)
    return Pyramid(inside.view(np.uint8) * np.uint8(255)).within(MASK_SIDE) > 127


def _from_geojson(data: bytes, width: int, height: int) -> np.ndarray:
    zoom = min(1.0, MASK_SIDE / max(width, height))
    shape = scaled_shape((height, width), zoom)
    included, ignored = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    try:
        polygons = list(_polygons(json.loads(data), ignore=False))
        for outlines, ignore in polygons:
            # GeoJSON counts from a pixel's corner, OpenCV from its centre.
            corners = [(np.array(outline, float)[:, :2] * zoom - 0.5) for outline in outlines]
            if not all((np.abs(outline) < 1e6).all() for outline in corners):
                raise ValueError("coordinates lie far outside the image")
            fixed = [np.rint(outline * 2**_SUBPIXEL_BITS).astype(np.int32) for outline in corners]
            cv2.fillPoly(ignored if ignore else included, fixed, 1, shift=_SUBPIXEL_BITS)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, cv2.error) as error:
        raise ImageError(f"the region is neither a mask image nor valid GeoJSON ({error})") from error
    if not polygons:
        raise ImageError("the region's GeoJSON holds no polygon; lines and points enclose nothing")
    if all(ignore for _, ignore in polygons):
        return ignored == 0
    return included > ignored


def _polygons(node: Any, *, ignore: bool) -> Iterator[tuple[list, bool]]:
    """Each polygon's outlines (the outer one, then its holes), and whether it is marked to be left out."""
    if isinstance(node, list):
        for child in node:
            yield from _polygons(child, ignore=ignore)
    elif node["type"] == "Polygon":
        yield node["coordinates"], ignore
    elif node["type"] == "MultiPolygon":
        yield from ((outlines, ignore) for outlines in node["coordinates"])
    elif node["type"] == "Feature":
        classification = (node.get("properties") or {}).get("classification") or {}
        name = classification.get("name", "") if isinstance(classification, dict) else classification
        yield from _polygons(node["geometry"] or [], ignore=str(name).lower().rstrip("*") == "ignore")
    else:
        yield from _polygons(node.get("features") or node.get("geometries") or [], ignore=ignore)
