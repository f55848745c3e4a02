"""The region of a core to score, as a curator outlines it."""

import json
from typing import Any

import numpy as np

from atlas.errors import InputError, LimitError
from atlas.models import TissueImage
from imaging.errors import ImageError
from imaging.io import inspect_image
from imaging.tissue.region import read_region

MAX_CORNERS = 20_000


def region_geojson(core: TissueImage, outlines: Any) -> bytes:
    """`outlines` are rings of [x, y] pixels. Raises InputError unless they enclose some of the core."""
    if core.blob is None:
        raise InputError(f"{core} has not been fetched")
    try:
        rings = [np.array(ring, float).reshape(len(ring), 2).round(1) for ring in outlines]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("An outline is a list of x and y positions") from error
    if any(len(ring) < 3 for ring in rings):
        raise InputError("An outline needs at least three corners")
    if sum(map(len, rings)) > MAX_CORNERS:
        raise LimitError(f"A region has at most {MAX_CORNERS:,} corners")
    polygons = [[[*ring.tolist(), ring[0].tolist()]] for ring in rings]
    geojson = json.dumps({"type": "MultiPolygon", "coordinates": polygons}).encode()
    try:
        with core.blob.open() as stream:
            header = inspect_image(stream)
        read_region(geojson, width=header.width, height=header.height)
    except ImageError as error:
        raise InputError(f"Cannot use this outline: {error}") from error
    return geojson
