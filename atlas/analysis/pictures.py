"""Previews, and what the viewer shows of a core or a field. Each picture is drawn once, and cached."""

import io
import json
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from PIL import Image

from atlas.analysis.cells import cell_outlines
from atlas.analysis.features import field_streams
from atlas.analysis.scoring import scoring_options
from atlas.analysis.thumbnails import core_pixels, core_thumbnail
from atlas.models import Analysis, AnyImage
from atlas.models.kinds import CORE, FIELD, ImageKind, kind_of
from atlas.storage.picture_cache import derived_file, derived_key
from imaging.errors import ImageError
from imaging.fluorescence.channel_files import read_channels
from imaging.fluorescence.channels import parse_channel_order
from imaging.fluorescence.field_image import ROLES, FieldImage
from imaging.fluorescence.preview import SAFE_TINTS, render_field
from imaging.planes import rescale
from imaging.tissue.analysis import analyze_core
from imaging.tissue.overlays import TYPE_PALETTE

VERSION = 2
THUMBNAIL_SIDE = 240
PREVIEW_SIDE = 1000
OVERLAYS = ("dab", "haematoxylin", "cells", "tissue", "patches")
_ENCODING = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)

type Files = dict[str, bytes]


def picture_key(analysis: Analysis) -> str:
    """Changes whenever a picture of this analysis could."""
    return derived_key(VERSION, analysis.recipe, analysis.pk, analysis.version, analysis.compartment)


def has_layers(analysis: Analysis) -> bool:
    """Layers are drawn by today's scorer, so they are no evidence for an earlier one's analysis."""
    return analysis.version == CORE.analysis_version


def picture(image: AnyImage, name: str) -> bytes:
    """Raises FileNotFoundError for a picture that the image lacks, and ImageError if it cannot be drawn."""
    renderers = _RENDERERS[kind_of(image)]
    if image.analysis is None or name not in renderers:
        raise FileNotFoundError(name)
    render, key = renderers[name], picture_key(image.analysis)
    if render in (_core_thumbnail, _core_original):  # These outlast a new analysis of a whole cohort.
        key = derived_key(VERSION, image.file_hashes())
    return derived_file(key, name, lambda: render(image))


def cells_geojson(analysis: Analysis) -> bytes:
    """The outlines, with the active classifier's probabilities."""
    predictions = list(analysis.predictions.filter(classifier__active=True).values_list("pk", flat=True))
    key = derived_key(VERSION, analysis.recipe, analysis.pk, analysis.state, predictions)
    return derived_file(key, "cells.geojson", lambda: {"cells.geojson": _json(**cell_outlines(analysis))})


def type_map_png(types: np.ndarray) -> bytes:
    """A map of tissue types in their colours, in which glass is transparent."""
    picture = Image.fromarray(types)
    picture.putpalette(TYPE_PALETTE.tobytes())
    picture.save(encoded := io.BytesIO(), "PNG", transparency=0)
    return encoded.getvalue()


def _preview(rgb: np.ndarray) -> np.ndarray:
    return rescale(rgb, min(1, PREVIEW_SIDE / max(rgb.shape)))


def _jpeg(pixels: np.ndarray) -> bytes:
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".jpg", ordered, _ENCODING)[1].tobytes()


def _json(**content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()


def _core_thumbnail(core: Any) -> Files:
    return {"thumbnail.jpg": core_thumbnail(core.blob, side=THUMBNAIL_SIDE)}


def _core_original(core: Any) -> Files:
    """Encoded from the scored pixels, because a browser would rotate the file by its EXIF tag."""
    with core.blob.open() as stream:
        rgb = core_pixels(stream)
    preview = _preview(rgb)
    layout = _json(size=rgb.shape[1::-1], preview=preview.shape[1::-1])
    return {"preview.jpg": _jpeg(preview), "original.jpg": _jpeg(rgb), "layout.json": layout}


def _core_overlays(core: Any) -> Files:
    analysis = core.analysis
    if not has_layers(analysis):
        raise ImageError("an earlier scorer analysed this core, and only the present one draws layers")
    region = analysis.given_mask.read() if analysis.given_mask else None
    with core.blob.open() as stream:
        result = analyze_core(
            stream,
            pixel_size=analysis.given_pixel_size,
            region=region,
            scoring=scoring_options(analysis),
            overlays=True,
        )
    if not result.overlays:  # A core with too few target cells is unusable too, but has them.
        raise ImageError(result.unusable_reason)
    files: Files = {}
    for name in OVERLAYS:
        drawn = result.overlays[name]
        files |= {f"{name}.jpg": _jpeg(drawn), f"{name}-preview.jpg": _jpeg(_preview(drawn))}
    return files


def _read_field(field: Any) -> FieldImage:
    """Every channel, even one that the analysis ignored. Drawing needs no pixel size."""
    order = parse_channel_order(field.analysis.given_channels)
    return FieldImage(read_channels(field_streams(field), order).planes, pixel_size=1)


def _field_thumbnail(field: Any) -> Files:
    pixels = render_field(_read_field(field), max_side=THUMBNAIL_SIDE, tints=SAFE_TINTS)
    return {"thumbnail.jpg": _jpeg(pixels)}


def _field_channels(field: Any) -> Files:
    image = _read_field(field)
    tints = {role: SAFE_TINTS[role] for role in ROLES if role in image.planes}
    layout = _json(size=image.shape[::-1], tints=tints)
    channels = {f"{role}.jpg": _jpeg(plane) for role, plane in image.planes.items()}
    return channels | {"layout.json": layout}


# Pictures that share their work are drawn and cached together.
_RENDERERS: dict[ImageKind, dict[str, Callable[[Any], Files]]] = {
    CORE: {
        "thumbnail.jpg": _core_thumbnail,
        **dict.fromkeys(("layout.json", "preview.jpg", "original.jpg"), _core_original),
        **{f"{name}{size}.jpg": _core_overlays for name in OVERLAYS for size in ("", "-preview")},
    },
    FIELD: {
        "thumbnail.jpg": _field_thumbnail,
        **dict.fromkeys(("layout.json", *(f"{role}.jpg" for role in ROLES)), _field_channels),
    },
}
