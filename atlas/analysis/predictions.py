"""Predicts from an analysis's stored features and measurements, without reading the image."""

from collections.abc import Iterator, Sequence

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from atlas.analysis.classifiers import active_classifiers, load_model, scorer_fingerprint
from atlas.analysis.features import border_flags, load_features
from atlas.models import Analysis, Classifier, Prediction, State, Target, Task
from atlas.models.kinds import CORE, FIELD, kind_of_task
from atlas.work.progress import Progress, no_progress
from imaging.feature_set import FeatureSet
from imaging.fluorescence.pattern_calls import PatternCall
from imaging.fluorescence.patterns import classify_field
from imaging.quality import UNCERTAIN_FIELD_FLAGS, first_flag

DIGITS = 6
UNCERTAIN_BELOW = 0.5
ANALYSES_AT_ONCE = 200


def by_class(classes: Sequence[str], values: Sequence[float] | np.ndarray) -> dict[str, float]:
    return {name: round(float(value), DIGITS) for name, value in zip(classes, values, strict=True)}


def fold_files(analyses: QuerySet[Analysis], classifier: Classifier) -> dict[int, str | None]:
    """By analysis: the file of the fold model that left out its protein, or None for an unseen protein.

    They are sorted by file, so that each is loaded once.
    """
    antibody = f"{kind_of_task(classifier.task)}__antibody"
    targets = Target.objects.filter(antibody=OuterRef(OuterRef(antibody)))
    folds = classifier.fold_models.order_by("gene").values("file")
    fold = Coalesce(
        *(
            Subquery(folds.filter(gene__in=targets.values(name))[:1])
            for name in ("protein__ensembl_id", "protein__folded_name")
        )
    )
    return dict(analyses.annotate(fold=fold).order_by("fold", "pk").values_list("pk", "fold"))


def field_prediction(
    analysis: Analysis, classifier: Classifier, cells: np.ndarray, call: PatternCall, *, out_of_fold: bool
) -> Prediction:
    """Unsaved. `cells` are probabilities, of shape (cells, classes)."""
    return Prediction(
        analysis=analysis,
        classifier=classifier,
        label=";".join(call.patterns),
        probabilities=by_class(classifier.classes, call.probabilities),
        confidence=float(call.confidence),
        uncertain=bool(call.uncertain or first_flag(analysis.flags, UNCERTAIN_FIELD_FLAGS)),
        out_of_fold=out_of_fold,
        variation=by_class(classifier.classes, call.variation),
        cell_probabilities=np.round(cells.astype(float), 3).tolist(),
    )


def core_prediction(
    analysis: Analysis, classifier: Classifier, features: Sequence[FeatureSet], fold: str | None
) -> Prediction | None:
    """Unsaved. None if the classifier needs features that this analysis lacks."""
    prediction = Prediction(analysis=analysis, classifier=classifier)
    if classifier.file_id is None:
        if classifier.fingerprint != scorer_fingerprint(analysis.version):
            return None
        aspect = Task(classifier.task).aspect
        prediction.label = analysis.measurements[aspect]
        prediction.probabilities = analysis.measurements[f"{aspect}_probabilities"]
    elif classifier.task == Task.TISSUE_LOCATION and analysis.measurements.get("location") == "":
        prediction.probabilities = {}  # No location: there is no stain, or the nuclei are not resolved.
    else:
        model, prediction.out_of_fold = load_model(fold or classifier.file_id), fold is not None
        if not (usable := model.pick(features)):
            return None
        prediction.probabilities = by_class(classifier.classes, model.predict(usable)[0])
        prediction.label = max(prediction.probabilities, key=prediction.probabilities.__getitem__)
    if prediction.label:
        prediction.confidence = prediction.probabilities[prediction.label]
        prediction.uncertain = prediction.probabilities[prediction.label] < UNCERTAIN_BELOW
    return prediction


def unpredicted(classifier: Classifier) -> QuerySet[Analysis]:
    """The images' finished analyses that have no prediction from this classifier."""
    images = kind_of_task(classifier.task).objects
    predicted = Prediction.objects.filter(analysis=OuterRef("pk"), classifier=classifier)
    return Analysis.objects.filter(~Exists(predicted), state=State.OK, pk__in=images.values("analysis"))


def predict_missing(*, classifiers: Sequence[Classifier] = (), progress: Progress = no_progress) -> int:
    """Gives every analysed image a prediction from each classifier, by default the active ones."""
    made = 0
    for classifier in classifiers or active_classifiers().values():
        ids = list(folds := fold_files(unpredicted(classifier), classifier))
        for start in range(0, len(ids), ANALYSES_AT_ONCE):
            progress(start / len(ids), f"Predicting with {classifier.name}")
            predictions = _predict_stored(classifier, ids[start : start + ANALYSES_AT_ONCE], folds)
            made += len(Prediction.objects.bulk_create(filter(None, predictions), ignore_conflicts=True))
    return made


def follow_measurements(analyses: QuerySet[Analysis]) -> None:
    """Updates the predictions that rest on these cores' measurements, after a change of compartment.

    They are the scorer's own, and any location, which only a core with detected stain has.
    """
    is_scorer = Q(fingerprint=scorer_fingerprint(CORE.analysis_version))
    of_location = Q(task=Task.TISSUE_LOCATION, file__isnull=False)
    classifiers = Classifier.objects.defer("card")
    idle = classifiers.filter(of_location, active=False)  # Activating one predicts what it lacks.
    Prediction.objects.filter(analysis__in=analyses, classifier__in=idle).delete()
    for classifier in classifiers.filter(is_scorer | of_location & Q(active=True)):
        folds = fold_files(analyses, classifier)
        Prediction.objects.bulk_create(
            filter(None, _predict_stored(classifier, list(folds), folds)),
            update_conflicts=True,
            unique_fields=["analysis", "classifier"],
            update_fields=["label", "probabilities", "confidence", "uncertain", "out_of_fold", "label_gap"],
        )


def _predict_stored(
    classifier: Classifier, ids: list[int], folds: dict[int, str | None]
) -> Iterator[Prediction | None]:
    families = load_model(classifier.file_id).families if classifier.file_id else []
    features, is_field = load_features(ids, families=families), classifier.task in FIELD.tasks
    on_border = border_flags(ids) if is_field else {}
    for row in sorted(Analysis.objects.filter(pk__in=ids), key=lambda row: folds[row.pk] or ""):
        fold = folds[row.pk]
        if not is_field:
            yield core_prediction(row, classifier, features[row.pk], fold)
        elif usable := (model := load_model(fold or classifier.file_id)).pick(features[row.pk]):
            cells, call = classify_field(usable, on_border=np.array(on_border[row.pk]), model=model)
            yield field_prediction(row, classifier, cells, call, out_of_fold=fold is not None)


def predict_with(classifier: Classifier, *, progress: Progress = no_progress) -> int:
    """Reads pixels only if the classifier needs features that are measured on demand."""
    if classifier.file_id:
        from atlas.analysis.run import ensure_features  # It loads Numba, which a screen seldom needs.

        waiting = list(unpredicted(classifier).values_list("pk", flat=True))
        ensure_features(waiting, families=load_model(classifier.file_id).families, progress=progress)
    return predict_missing(classifiers=[classifier], progress=progress)
