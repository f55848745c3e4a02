"""Analyses one claimed image and stores all that came of it in one transaction."""

import io
from typing import Any, BinaryIO

from atlas.analysis.classifiers import active_classifiers, load_model
from atlas.analysis.features import store_features
from atlas.analysis.predictions import by_class, core_prediction, field_prediction
from atlas.blobs import store_bytes
from atlas.models import Analysis, Cell, Field, Prediction, State, Task, TissueImage
from atlas.work import leases
from imaging.fluorescence.analysis import FieldResult, analyze_field
from imaging.reading import encode_labels
from imaging.tissue.analysis import CoreResult, analyze_core
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS


def run_analysis(analysis: Analysis) -> None:
    image = analysis.image
    if isinstance(image, Field):
        _analyse_field(analysis, image)
    else:
        _analyse_core(analysis, image)


def field_streams(field: Field) -> dict[str, BinaryIO]:
    return {file.name: io.BytesIO(file.blob.read()) for file in field.files.select_related("blob")}


def _analyse_field(analysis: Analysis, field: Field) -> None:
    classifier = active_classifiers()[Task.FIELD_PATTERN]
    result = analyze_field(
        field_streams(field),
        channels=analysis.given_channels,
        pixel_size=analysis.given_pixel_size,
        cell_mask=io.BytesIO(analysis.given_mask.read()) if analysis.given_mask else None,
        model=load_model(classifier.file_id),
    )
    height, width = result.cell_labels.shape
    measurements = {
        "cells": len(result.cells),
        "channels": list(result.channels),
        "projected_planes": result.projected_planes,
        "width": width,
        "height": height,
    }
    with leases.finishing(
        analysis,
        **_outcome(result),
        measurements=measurements,
        cell_mask=store_bytes(encode_labels(result.cell_labels), extension="png"),
        nucleus_mask=store_bytes(encode_labels(result.nucleus_labels), extension="png"),
    ):
        Cell.objects.bulk_create(
            Cell(
                analysis=analysis,
                label=cell.label,
                x=cell.x,
                y=cell.y,
                area=cell.area,
                on_border=cell.on_border,
            )
            for cell in result.cells
        )
        store_features(analysis, filter(None, (result.cell_features, result.field_features)))
        if result.call and result.cell_probabilities is not None:
            field_prediction(analysis, classifier, result.cell_probabilities, result.call).save()


def _analyse_core(analysis: Analysis, core: TissueImage) -> None:
    assert core.blob is not None
    with core.blob.open() as stream:
        region = analysis.given_mask.read() if analysis.given_mask else None
        result = analyze_core(stream, pixel_size=analysis.given_pixel_size, region=region, features=True)
    predictions = []
    if result.score:
        analysis.measurements = _score_measurements(result.score)
        classifiers = active_classifiers()
        for task in (Task.TISSUE_LEVEL, Task.TISSUE_LOCATION):
            predictions.append(core_prediction(analysis, classifiers[task], result.features))
    with leases.finishing(analysis, **_outcome(result), measurements=analysis.measurements):
        store_features(analysis, result.features)
        Prediction.objects.bulk_create(filter(None, predictions))


def _outcome(result: FieldResult | CoreResult) -> dict[str, Any]:
    return {
        "state": State.UNUSABLE if result.unusable_reason else State.OK,
        "reason": result.unusable_reason,
        "flags": ";".join(result.flags),
        "pixel_size": result.pixel_size,
        "pixel_size_source": result.pixel_size_source,
    }


def _score_measurements(score: CoreScore) -> dict[str, Any]:
    locations = score.location_probabilities
    return {
        "level": score.level,
        "level_probabilities": by_class(LEVELS, score.level_probabilities),
        "location": score.location,
        "location_probabilities": {} if locations is None else by_class(TISSUE_LOCATIONS, locations),
        "h_score": score.h_score,
        "intensity": score.intensity,
        "quantity": score.quantity,
        "stained_share": score.stained_share,
        "cells": score.cells,
    }
