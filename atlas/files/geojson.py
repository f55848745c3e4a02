"""Cells as the GeoJSON that QuPath imports as cell objects, in an image's own pixels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

type Json = dict[str, Any]


def cell_feature(
    outline: Json,
    nucleus: Json | None,
    *,
    measurements: Mapping[str, Any],
    name: str = "",
    classes: Sequence[str] = (),
    colour: Sequence[int] = (),
) -> Json:
    """`classes` are a class and its subclasses, such as ("Epithelium", "2+")."""
    properties: Json = {"objectType": "cell", "measurements": measurements} | ({"name": name} if name else {})
    if classes:
        # QuPath lists the parts of a derived class, and other programs read only its name.
        parts = {"names": list(classes)} if len(classes) > 1 else {}
        properties["classification"] = {"name": ": ".join(classes), **parts}
        properties["classification"] |= {"color": list(colour)} if colour else {}
    feature = {"type": "Feature", "geometry": outline, "properties": properties}
    return feature | ({"nucleusGeometry": nucleus} if nucleus else {})


def geometry(polygons: Sequence[Any]) -> Json:
    """Each polygon is a list of closed rings of (x, y): its outline, then its holes."""
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def feature_collection(features: Iterable[Json]) -> Json:
    return {"type": "FeatureCollection", "features": list(features)}
