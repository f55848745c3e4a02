"""Turns what an analysis stored into a classifier's prediction. No pixel is read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from atlas.analysis.classifiers import active_classifiers, load_model, scorer_fingerprint
from atlas.analysis.features import load_features
from atlas.models import Analysis, Cell, Classifier, Field, HeldOutScore, Prediction, State, Task, TissueImage
from atlas.models.images import about
from atlas.work.jobs import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.pattern_calls import PatternCall
from imaging.fluorescence.patterns import classify_field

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
        uncertain=bool(call.uncertain) or "weak_protein" in analysis.flags.split(";"),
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
    else:
        held_out = HeldOutScore.objects.filter(classifier=classifier, **about(analysis.image)).first()
        if held_out:
            prediction.probabilities, prediction.out_of_fold = held_out.probabilities, True
        elif usable := _features_for(classifier, features):
            prediction.probabilities = by_class(
                classifier.classes, load_model(classifier.file_id).predict(usable)[0]
            )
        else:
            return None
        prediction.label = max(prediction.probabilities, key=prediction.probabilities.get)
    if prediction.label:
        prediction.confidence = prediction.probabilities[prediction.label]
        prediction.uncertain = prediction.probabilities[prediction.label] < UNCERTAIN_BELOW
    return prediction


def unpredicted(classifier: Classifier) -> QuerySet[Analysis]:
    """The finished analyses that count and that this classifier has not seen."""
    images = Field if classifier.task == Task.FIELD_PATTERN else TissueImage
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
    families = [load_model(classifier.file_id).feature_family] if classifier.file_id else []
    features = load_features(ids, families=families)
    analyses = Analysis.objects.filter(pk__in=ids).select_related("core")
    if classifier.task == Task.FIELD_PATTERN:
        on_border = _border_flags(ids)
        predictions = (
            _predict_field(row, classifier, features[row.pk], on_border[row.pk]) for row in analyses
        )
    else:
        predictions = (core_prediction(row, classifier, features[row.pk]) for row in analyses)
    return [prediction for prediction in predictions if prediction]


def _predict_field(
    analysis: Analysis, classifier: Classifier, features: Sequence[FeatureSet], on_border: list[bool]
) -> Prediction | None:
    usable = _features_for(classifier, features)
    if usable is None:
        return None
    cells, call = classify_field(usable, on_border=np.array(on_border), model=load_model(classifier.file_id))
    return field_prediction(analysis, classifier, cells, call)


def _features_for(classifier: Classifier, features: Sequence[FeatureSet]) -> FeatureSet | None:
    model = load_model(classifier.file_id)
    wanted = (model.feature_family, model.feature_version)
    return next((found for found in features if (found.family, found.version) == wanted), None)


def _border_flags(ids: list[int]) -> Mapping[int, list[bool]]:
    flags = defaultdict(list)
    cells = Cell.objects.filter(analysis__in=ids).order_by("analysis", "label")
    for analysis_id, on_border in cells.values_list("analysis", "on_border"):
        flags[analysis_id].append(on_border)
    return flags
