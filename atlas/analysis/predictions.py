"""Turns what an analysis stored into a classifier's prediction. No pixel is read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from atlas.analysis.classifiers import active_classifiers, load_model, scorer_fingerprint
from atlas.analysis.features import border_flags, load_features
from atlas.models import Analysis, Classifier, Field, HeldOutScore, Prediction, State, Task, TissueImage
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.pattern_calls import DOUBTFUL_FLAGS, PatternCall
from imaging.fluorescence.patterns import call_of_cells, classify_field

DIGITS = 6
UNCERTAIN_BELOW = 0.5
CHUNK = 200


def by_class(classes: Sequence[str], values: Sequence[float] | np.ndarray) -> dict[str, float]:
    return {name: round(float(value), DIGITS) for name, value in zip(classes, values, strict=True)}


def field_prediction(
    analysis: Analysis, classifier: Classifier, cells: np.ndarray, call: PatternCall
) -> Prediction:
    return Prediction(
        analysis=analysis,
        classifier=classifier,
        label=";".join(call.patterns),
        probabilities=by_class(classifier.classes, call.probabilities),
        confidence=float(call.confidence),
        uncertain=bool(call.uncertain) or not DOUBTFUL_FLAGS.isdisjoint(analysis.flags.split(";")),
        variation=by_class(classifier.classes, call.variation),
        cell_probabilities=np.round(cells.astype(float), 3).tolist(),
    )


def core_prediction(
    analysis: Analysis, classifier: Classifier, features: Sequence[FeatureSet]
) -> Prediction | None:
    """None if the classifier needs what this analysis did not measure."""
    prediction = Prediction(analysis=analysis, classifier=classifier)
    if classifier.file_id is None:
        if classifier.fingerprint != scorer_fingerprint(analysis.version):
            return None
        axis = "level" if classifier.task == Task.TISSUE_LEVEL else "location"
        prediction.label = analysis.measurements[axis]
        prediction.probabilities = analysis.measurements[f"{axis}_probabilities"]
    elif classifier.task == Task.TISSUE_LOCATION and analysis.measurements.get("location") == "":
        prediction.probabilities = {}  # There is no stain to place, or nuclei cannot be seen.
    else:
        model = load_model(classifier.file_id)
        if held_out := _held_out_scores(classifier, [analysis]).get(analysis.pk):
            prediction.probabilities, prediction.out_of_fold = held_out.probabilities, True
        elif usable := model.pick(features):
            prediction.probabilities = by_class(classifier.classes, model.predict(usable)[0])
        else:
            return None
        prediction.label = max(prediction.probabilities, key=prediction.probabilities.__getitem__)
    if prediction.label:
        prediction.confidence = prediction.probabilities[prediction.label]
        prediction.uncertain = prediction.probabilities[prediction.label] < UNCERTAIN_BELOW
    return prediction


def unpredicted(classifier: Classifier) -> QuerySet[Analysis]:
    """The finished analyses that count and that this classifier has not seen."""
    images: type[Any] = Field if classifier.task == Task.FIELD_PATTERN else TissueImage
    predicted = Prediction.objects.filter(analysis=OuterRef("pk"), classifier=classifier)
    return Analysis.objects.filter(
        ~Exists(predicted), state=State.OK, pk__in=images.objects.values("analysis")
    )


def predict_missing(*, classifiers: Sequence[Classifier] = (), progress: Progress = no_progress) -> int:
    """Gives every analysed image a prediction from each classifier, by default the active ones."""
    made = 0
    for classifier in classifiers or active_classifiers().values():
        ids = list(unpredicted(classifier).values_list("pk", flat=True))
        for start in range(0, len(ids), CHUNK):
            progress(start / len(ids), f"Predicting with {classifier.name}")
            predictions = _predict_stored(classifier, ids[start : start + CHUNK])
            made += len(Prediction.objects.bulk_create(predictions, ignore_conflicts=True))
    return made


def _predict_stored(classifier: Classifier, ids: list[int]) -> list[Prediction]:
    features = load_features(
        ids, families=load_model(classifier.file_id).families if classifier.file_id else []
    )
    analyses = list(Analysis.objects.filter(pk__in=ids))
    if classifier.task == Task.FIELD_PATTERN:
        on_border, held_out = border_flags(ids), _held_out_scores(classifier, analyses)
        predictions = (
            _predict_field(
                row, classifier, features[row.pk], np.array(on_border[row.pk]), held_out.get(row.pk)
            )
            for row in analyses
        )
    else:
        predictions = (core_prediction(row, classifier, features[row.pk]) for row in analyses)
    return [prediction for prediction in predictions if prediction]


def _predict_field(
    analysis: Analysis,
    classifier: Classifier,
    features: Sequence[FeatureSet],
    on_border: np.ndarray,
    held_out: HeldOutScore | None,
) -> Prediction | None:
    model = load_model(classifier.file_id)
    if held_out:
        cells = np.broadcast_to(held_out.cell_probabilities, (len(on_border), len(model.classes)))
        call = call_of_cells(cells, on_border=on_border, model=model)
    elif usable := model.pick(features):
        cells, call = classify_field(usable, on_border=on_border, model=model)
    else:
        return None
    prediction = field_prediction(analysis, classifier, cells, call)
    prediction.out_of_fold = held_out is not None
    return prediction


def _held_out_scores(classifier: Classifier, analyses: Sequence[Analysis]) -> dict[int, HeldOutScore]:
    """By analysis."""
    image = "field" if classifier.task == Task.FIELD_PATTERN else "core"
    analysis_of = {getattr(analysis, f"{image}_id"): analysis.pk for analysis in analyses}
    scores = HeldOutScore.objects.filter(classifier=classifier, **{f"{image}__in": list(analysis_of)})
    paired = ((analysis_of[getattr(score, f"{image}_id")], score) for score in scores)
    return {analysis: score for analysis, score in paired if score.analysis_id in (None, analysis)}
