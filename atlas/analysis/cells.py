"""Stored cells: the active classifier's call for each, and their outlines as GeoJSON for QuPath."""

import io
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from atlas.models import Analysis, Blob, Prediction
from imaging.fluorescence.pattern_calls import called_patterns
from imaging.io import read_labels
from imaging.polygons import label_polygons


class CellCall(NamedTuple):
    """Both are empty for a cell of an unusable field."""

    patterns: tuple[str, ...]
    probabilities: dict[str, float]


def cell_calls(analysis_ids: Collection[int]) -> Callable[[int, int], CellCall]:
    """Looks up a cell of these analyses by its analysis's id and its label."""
    predictions = Prediction.objects.filter(analysis__in=analysis_ids, classifier__active=True)
    stored = {
        analysis: (classes, multi_label is not False, rows)
        for analysis, classes, multi_label, rows in predictions.values_list(
            "analysis", "classifier__classes", "classifier__card__scores__multi_label", "cell_probabilities"
        )
    }

    def call(analysis_id: int, label: int) -> CellCall:
        if analysis_id not in stored:
            return CellCall((), {})
        classes, multi_label, rows = stored[analysis_id]
        called = called_patterns(rows[label - 1], classes, multi_label=multi_label)
        return CellCall(called, dict(zip(classes, rows[label - 1], strict=True)))

    return call


def cell_outlines(analysis: Analysis) -> dict[str, Any]:
    """A FeatureCollection of QuPath cell objects, in the field's pixels."""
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
