"""Trains a classifier: the command, the API and the dashboard all come here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from atlas.analysis.classifiers import active_classifiers, shown_card
from atlas.models import Classifier, Job, Task, User
from atlas.training.activation import activate, predict_with, store_model
from atlas.training.card_contents import card_of, default_name
from atlas.training.dataset import gather
from atlas.training.fold_models import store_folds
from atlas.training.model_comparison import contest
from atlas.training.model_files import fold_of, model_of
from atlas.training.presets import fetch_preset
from atlas.training.request import TrainingRequest
from atlas.training.stored_rows import families_for
from atlas.work.progress import Progress, no_progress, part_of
from imaging.feature_set import FeatureSet
from imaging.learning.channel_dropout import reference_columns
from imaging.learning.evaluation import Fold, cross_validate
from imaging.learning.examples import vote
from imaging.learning.families import check_installed
from imaging.learning.model_file import Model
from imaging.learning.pipeline import Recipe, fit


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    activated: bool
    verdict: str
    notes: list[str]


def recipe_for(request: TrainingRequest, layout: FeatureSet) -> Recipe:
    paper = request.method == "paper"
    return Recipe(
        learner=request.learner,
        selection=request.selection,
        paper=paper,
        by_row=request.unit == "cell",
        searches_trees=paper and request.task != Task.FIELD_PATTERN,
        seed=request.seed,
        hidden=reference_columns(layout.names) if request.task == Task.FIELD_PATTERN and not paper else (),
    )


def train(request: TrainingRequest, *, user: User | None = None, progress: Progress = no_progress) -> Trained:
    """The same request on the same data gives the same classifier, so a job may safely run twice."""
    request, fetching_notes = request.resolved(), []
    check_installed(families_for(request))
    if request.preset:
        fetching_notes = fetch_preset(request, user=user, progress=part_of(progress, 0, 0.6))
        progress = part_of(progress, 0.6, 1)
    training_set = gather(request, progress=part_of(progress, 0, 0.1))
    training_set = replace(training_set, notes=fetching_notes + training_set.notes)
    examples, recipe = training_set.examples, recipe_for(request, training_set.layout)
    name = request.name or default_name(request, training_set)
    folds = min(request.folds, len(np.unique(examples.groups)))
    fitting, fold_models = part_of(progress, 0.1, 0.9), list[Model]()

    def on_fold(fold: Fold) -> None:
        fold_models.append(fold_of(fold, training_set, task=request.task, name=name))
        count = len(fold_models)
        fitting(
            count / (folds + 1), f"Fold {count + 1} of {folds}" if count < folds else "Fitting on every image"
        )

    fitting(0, f"Fold 1 of {folds}")
    rows = cross_validate(examples, recipe, folds=folds, on_fold=on_fold)
    fitted = fit(examples, recipe)
    card = card_of(replace(request, folds=folds), training_set, rows, fitted)
    model = model_of(fitted, training_set, task=request.task, name=name, card=card)
    active = active_classifiers()[request.task]
    predict_with(active, progress=part_of(progress, 0.9, 0.92))
    comparison = contest(training_set, vote(rows, examples.weights, examples.sizes), active)
    classifier = store_model(model)[0]
    store_folds(classifier, fold_models)
    if classifier == active:
        return Trained(
            classifier, False, f"The same training gave {classifier}, which is active.", training_set.notes
        )
    classifier.card = shown_card(model) | {"comparison": comparison}
    classifier.save(update_fields=["card"])
    activates = request.activate == "always" or (request.activate == "if-better" and comparison["wins"])
    if activates:
        activate(classifier, progress=part_of(progress, 0.92, 1))
    outcome = "It is now active." if activates else "It was kept, and is not active."
    return Trained(classifier, activates, f"{comparison['verdict']} {outcome}", training_set.notes)


def training_job(job: Job, progress: Progress) -> dict[str, Any]:
    trained = train(TrainingRequest(**job.arguments), user=job.created_by, progress=progress)
    return vars(trained) | {"classifier": trained.classifier.pk}
