"""A field's cells as GeoJSON, in the form that QuPath imports as cell objects."""

import io
from typing import Any

from atlas.cells import cell_calls
from atlas.models import Analysis, Blob
from imaging.polygons import label_polygons
from imaging.reading import read_labels


def cell_outlines(analysis: Analysis) -> dict[str, Any]:
    outlines, nuclei = (_geometries(mask) for mask in (analysis.cell_mask, analysis.nucleus_mask))
    call_of = cell_calls([analysis.pk])
    features = []
    for cell in analysis.cells.order_by("label"):
        call = call_of(analysis.pk, cell.label)
        measurements = {"cell_id": cell.pk, "label": cell.label, "area_um2": cell.area}
        measurements |= {f"p_{name}": value for name, value in call.probabilities.items()}
        properties = {"objectType": "cell", "name": str(cell), "measurements": measurements}
        if call.patterns:
            properties["classification"] = {"name": call.patterns[0]}
        feature = {"type": "Feature", "geometry": outlines[cell.label], "properties": properties}
        features.append(feature | ({"nucleusGeometry": nuclei[cell.label]} if cell.label in nuclei else {}))
    return {"type": "FeatureCollection", "features": features}


def _geometries(mask: Blob | None) -> dict[int, dict[str, Any]]:
    polygons = label_polygons(read_labels(io.BytesIO(mask.read()))) if mask else {}
    return {
        label: {"type": "Polygon", "coordinates": parts[0]}
        if len(parts) == 1
        else {"type": "MultiPolygon", "coordinates": parts}
        for label, parts in polygons.items()
    }
