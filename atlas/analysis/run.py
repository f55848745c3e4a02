"""Analyses one leased image and stores the results in one transaction, or adds features on demand."""

import io
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from atlas.analysis.classifiers import active_classifiers, load_model
from atlas.analysis.compartments import settle_compartments
from atlas.analysis.features import field_streams, store_features
from atlas.analysis.predictions import by_class, core_prediction, field_prediction, fold_files
from atlas.analysis.scoring import scoring_options
from atlas.files.columns import CELL_SCORE_COLUMNS
from atlas.models import (
    Analysis,
    Cell,
    Classifier,
    CompartmentScores,
    Field,
    Prediction,
    State,
    StoredFeatures,
    Task,
    TissueImage,
)
from atlas.models.kinds import CORE
from atlas.storage.blobs import store_bytes
from atlas.work import leases
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.analysis import FieldResult, analyze_field
from imaging.fluorescence.loading import load_field
from imaging.io import encode_labels
from imaging.learning.deep.features import measure_deep
from imaging.learning.families import (
    check_current,
    check_installed,
    current_version,
    measure_core_on_demand,
    on_demand,
)
from imaging.learning.model_file import Model, ModelError
from imaging.tissue.analysis import CoreResult, analyze_core
from imaging.tissue.score import CoreScore
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

CELL_COLUMNS = ("label", "x", "y", "area", "on_border")


def run_analysis(analysis: Analysis) -> None:
    if isinstance(image := analysis.image, Field):
        _analyse_field(analysis, image)
    else:
        _analyse_core(analysis, image)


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


def _analyse_core(analysis: Analysis, core: TissueImage) -> None:
    active = active_classifiers()
    classifiers = [active[task] for task in CORE.tasks]
    families = {family for model in map(_usable_model, classifiers) if model for family in model.families}
    result = _read_core(analysis, families=families)
    scores = {compartment: _score_measurements(score) for compartment, score in result.scores.items()}
    # The core's own choice, which stands only until its antibody is settled.
    compartment = result.found.compartment if result.found else ""
    analysis.measurements = scores.get(compartment, {})
    predictions = [
        core_prediction(analysis, classifier, result.features, _fold(analysis, classifier))
        for classifier in classifiers
        if scores
    ]
    with leases.finishing(
        analysis,
        **_outcome(result),
        measurements=analysis.measurements,
        compartment=compartment,
        staining=asdict(result.staining) if result.staining else None,
    ):
        store_features(analysis, result.features)
        Prediction.objects.bulk_create(filter(None, predictions))
        if scores:
            CompartmentScores.objects.create(analysis=analysis, measurements=scores)
        settle_compartments([core.antibody_id])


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
        **{column: getattr(score, column) for column in CELL_SCORE_COLUMNS},
    }


def _read_core(analysis: Analysis, *, families: Iterable[str]) -> CoreResult:
    """Scores the core with the analysis's settings, and also measures these on-demand families."""
    assert analysis.core is not None
    assert analysis.core.blob is not None
    with analysis.core.blob.open() as stream:
        return analyze_core(
            stream,
            pixel_size=analysis.given_pixel_size,
            region=analysis.given_mask.read() if analysis.given_mask else None,
            scoring=scoring_options(analysis),
            features=True,
            more_features=partial(measure_core_on_demand, families=families),
        )


def ensure_features(
    analysis_ids: Collection[int], *, families: Iterable[str], progress: Progress = no_progress
) -> None:
    """Measures the on-demand families where they are missing. An interrupted call keeps what it has done."""
    for family in on_demand(families):
        stored = StoredFeatures.objects.filter(names__family=family, names__version=current_version(family))
        missing = sorted(set(analysis_ids) - set(stored.values_list("analysis", flat=True)))
        if missing:
            check_installed([family])
        for done, pk in enumerate(missing):
            to_go = len(missing) - done
            progress(done / len(missing), f"Measuring {family} features: {to_go:,} images to go")
            analysis = Analysis.objects.get(pk=pk)
            store_features(analysis, _measure(analysis, family))


def _measure(analysis: Analysis, family: str) -> Iterable[FeatureSet]:
    if analysis.field is None:
        features = _read_core(analysis, families=[family]).features
        return [found for found in features if found.family == family]
    field = load_field(
        field_streams(analysis.field), channels=analysis.given_channels, pixel_size=analysis.given_pixel_size
    )
    return measure_deep(field.image, [family])
