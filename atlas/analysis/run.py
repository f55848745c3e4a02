"""Analyses one leased image, and stores the results in one transaction."""

import io
from contextlib import suppress
from typing import Any

from atlas.analysis.classifiers import active_classifiers, load_model
from atlas.analysis.features import analyse_stored_core, field_streams, store_features
from atlas.analysis.predictions import by_class, core_prediction, field_prediction, fold_files
from atlas.models import Analysis, Cell, Classifier, Field, Prediction, State, Task
from atlas.models.kinds import CORE
from atlas.storage.blobs import store_bytes
from atlas.work import leases
from imaging.fluorescence.analysis import FieldResult, analyze_field
from imaging.io import encode_labels
from imaging.learning.families import check_current
from imaging.learning.model_file import Model, ModelError
from imaging.tissue.analysis import CoreResult
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

CELL_COLUMNS = ("label", "x", "y", "area", "on_border")


def run_analysis(analysis: Analysis) -> None:
    if analysis.field:
        _analyse_field(analysis, analysis.field)
    else:
        _analyse_core(analysis)


def _fold(analysis: Analysis, classifier: Classifier) -> str | None:
    row = Analysis.objects.filter(pk=analysis.pk)
    return None if classifier.built_in else fold_files(row, classifier).get(analysis.pk)


def _usable_model(classifier: Classifier, fold: str | None = None) -> Model | None:
    """None for the built-in scorer, and for a classifier that needs an earlier version's features."""
    with suppress(ModelError):
        if classifier.file_id:
            check_current(model := load_model(fold or classifier.file_id))
            return model
    return None


def _analyse_field(analysis: Analysis, field: Field) -> None:
    classifier = active_classifiers()[Task.FIELD_PATTERN]
    fold = _fold(analysis, classifier)
    model = _usable_model(classifier, fold)
    result = analyze_field(
        field_streams(field),
        channels=analysis.given_channels,
        pixel_size=analysis.given_pixel_size,
        cell_mask=io.BytesIO(analysis.given_mask.read()) if analysis.given_mask else None,
        model=model,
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
            Cell(analysis=analysis, **{name: getattr(cell, name) for name in CELL_COLUMNS})
            for cell in result.cells
        )
        store_features(
            analysis, filter(None, (result.cell_features, result.field_features, *result.deep_features))
        )
        if model and result.call and result.cell_probabilities is not None:
            field_prediction(
                analysis, classifier, result.cell_probabilities, result.call, out_of_fold=fold is not None
            ).save()


def _analyse_core(analysis: Analysis) -> None:
    active = active_classifiers()
    classifiers = [active[task] for task in CORE.tasks]
    families = {family for model in map(_usable_model, classifiers) if model for family in model.families}
    result = analyse_stored_core(analysis, families=families)
    predictions = []
    if result.score:
        analysis.measurements = _score_measurements(result.score)
        predictions = [
            core_prediction(analysis, classifier, result.features, _fold(analysis, classifier))
            for classifier in classifiers
        ]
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
