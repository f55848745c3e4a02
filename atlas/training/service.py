"""Trains a classifier and writes its card and files, for the command, the API and the dashboard."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from atlas.analysis.classifiers import active_classifiers, record_of, shown_card
from atlas.analysis.predictions import predict_with
from atlas.analysis.queue import require_reanalysed
from atlas.models import Classifier, Job, Target, User
from atlas.models.kinds import CORE, FIELD
from atlas.training.activation import activate, store_model
from atlas.training.cards import CARD_LAYOUT, summary
from atlas.training.dataset import TrainingSet, families_for, gather_training_set
from atlas.training.exchange import HELD_OUT, store_folds
from atlas.training.model_comparison import compare_with_active
from atlas.training.presets import fetch_preset
from atlas.training.request import UNITS, TrainingRequest
from atlas.work.progress import Progress, no_progress, part_of
from imaging.feature_set import FeatureSet
from imaging.learning.choices import LEARNERS, SELECTIONS
from imaging.learning.evaluation import Fold, cross_validate, score_cells, score_images
from imaging.learning.examples import reference_columns, vote
from imaging.learning.families import check_installed
from imaging.learning.model_file import Model, package_model
from imaging.learning.pipeline import FittedPipeline, Recipe, fit
from imaging.versions import RELEASE

ATLAS_CREDIT = "Trained on images and annotations of the Human Protein Atlas (proteinatlas.org)."
LISTED_FEATURES = 8


@dataclass(frozen=True)
class TrainingResult:
    classifier: Classifier
    activated: bool
    verdict: str
    notes: list[str]


def train(
    request: TrainingRequest, *, user: User | None = None, progress: Progress = no_progress
) -> TrainingResult:
    """The same request on the same data gives the same classifier, so a job may safely run twice."""
    request, fetching_notes = request.resolved(), []
    check_installed(families_for(request))
    if request.preset:
        if request.kind is CORE:  # A job that waited after the fetch would repeat it each time.
            require_reanalysed(CORE.objects.current())
        fetching_notes = fetch_preset(request, user=user, progress=part_of(progress, 0, 0.6))
        progress = part_of(progress, 0.6, 1)
    training_set = gather_training_set(request, progress=part_of(progress, 0, 0.1))
    training_set = replace(training_set, notes=fetching_notes + training_set.notes)
    examples, recipe = training_set.examples, recipe_for(request, training_set.layout)
    name = request.name or _default_name(request, training_set)
    folds, layout = training_set.folds, training_set.layout
    fitting, fold_models = part_of(progress, 0.1, 0.9), list[Model]()

    def package(fitted: FittedPipeline, card: dict[str, Any]) -> Model:
        return package_model(
            fitted.as_graph(),
            task=request.task,
            name=name,
            classes=examples.classes,
            multi_label=examples.multi_label,
            feature_family=layout.family,
            feature_version=layout.version,
            feature_names=[layout.names[column] for column in fitted.scaling.columns],
            card=card,
        )

    def on_fold(fold: Fold) -> None:
        fold_models.append(package(fold.fitted, {HELD_OUT: _held_out_genes(fold, training_set)}))
        count = len(fold_models)
        fitting(
            count / (folds + 1), f"Fold {count + 1} of {folds}" if count < folds else "Fitting on every image"
        )

    fitting(0, f"Fold 1 of {folds}")
    rows = cross_validate(examples, recipe, folds=folds, on_fold=on_fold)
    fitted = fit(examples, recipe)
    model = package(fitted, _build_card(replace(request, folds=folds), training_set, rows, fitted))
    active = active_classifiers()[request.task]
    predict_with(active, progress=part_of(progress, 0.9, 0.92))
    comparison = compare_with_active(training_set, vote(rows, examples.weights, examples.sizes), active)
    classifier = store_model(model)[0]
    store_folds(classifier, fold_models)
    if classifier == active:
        return TrainingResult(
            classifier, False, f"The same training gave {classifier}, which is active.", training_set.notes
        )
    classifier.card = shown_card(model) | {"comparison": comparison}
    classifier.save(update_fields=["card"])
    activates = request.activate == "always" or (request.activate == "if-better" and comparison["wins"])
    if activates:
        activate(classifier, progress=part_of(progress, 0.92, 1))
    outcome = "It is now active." if activates else "It was kept, and is not active."
    return TrainingResult(classifier, activates, f"{comparison['verdict']} {outcome}", training_set.notes)


def training_job(job: Job, progress: Progress) -> dict[str, Any]:
    trained = train(TrainingRequest(**job.arguments), user=job.created_by, progress=progress)
    return vars(trained) | {"classifier": trained.classifier.pk}


def recipe_for(request: TrainingRequest, layout: FeatureSet) -> Recipe:
    paper = request.method == "paper"
    return Recipe(
        learner=request.learner,
        selection=request.selection,
        paper=paper,
        by_row=request.unit == "cell",
        searches_trees=paper and request.kind is not FIELD,
        seed=request.seed,
        dropout_columns=reference_columns(layout.names) if request.kind is FIELD and not paper else (),
    )


def _held_out_genes(fold: Fold, training_set: TrainingSet) -> list[str]:
    groups = set(training_set.examples.groups[fold.held].tolist())
    targets = Target.objects.values_list("antibody", "protein__ensembl_id", "protein__folded_name")
    genes = {
        ensembl_id or folded_name
        for antibody, ensembl_id, folded_name in targets
        if training_set.group_of_antibody.get(antibody) in groups
    }
    return sorted(genes)


def _default_name(request: TrainingRequest, training_set: TrainingSet) -> str:
    learner = "SVM" if request.learner == "svm" else request.learner.capitalize()
    published = " as published" if request.method == "paper" else ""
    return f"{learner}{published} on {_image_count(request, training_set)}"


def _build_card(
    request: TrainingRequest, training_set: TrainingSet, rows: np.ndarray, fitted: FittedPipeline
) -> dict[str, Any]:
    """`rows` are the out-of-fold probabilities."""
    examples, layout = training_set.examples, training_set.layout
    by_cell, proteins = request.unit in ("cell", "voting"), len(np.unique(examples.groups))
    sources = ", ".join(f"{count:,} from {source}" for source, count in training_set.sources.most_common())
    families, cells = layout.family.replace("+", ", "), f" with {len(rows):,} cells" if by_cell else ""
    scored = "cell" if request.unit == "cell" else "image"
    facts = {
        "Learner": LEARNERS[request.learner] + ", as published" * (request.method == "paper"),
        "Unit": UNITS[request.task][request.unit],
        "Features": f"{len(fitted.scaling.columns):,} of {len(layout.names):,} ({families})",
        "Selection": SELECTIONS[request.selection],
        "Training set": f"{_image_count(request, training_set)}{cells}, of {proteins:,} proteins",
        "Labels": sources,
        "Evaluation": f"{request.folds} folds by protein, scored per {scored}",
    }
    scores = score_images(examples, rows)
    if request.unit == "cell":
        scores, facts["By voting"] = score_cells(examples, rows), summary(scores)
    elif by_cell:
        facts["Single cells"] = summary(score_cells(examples, rows))
    if (np.diff(fitted.scaling.columns) < 0).any():  # They are ranked only if they were selected.
        facts["Best features"] = ", ".join(
            layout.names[column] for column in fitted.scaling.columns[:LISTED_FEATURES]
        )
    if fitted.settings:
        facts["Settings"] = ", ".join(
            f"{name.replace('_', ' ')} {value:.3g}" for name, value in fitted.settings.items()
        )
    if any(image.antibody.cohort.is_atlas for image in training_set.images):
        facts["Credit"] = ATLAS_CREDIT
    return {
        "layout": CARD_LAYOUT,
        "markerlens": RELEASE,
        "request": {key: value for key, value in asdict(request).items() if key != "activate"},
        "facts": list(facts.items()),
        "notes": training_set.notes,
        "scores": scores,
        "seen": record_of(training_set.images),
    }


def _image_count(request: TrainingRequest, training_set: TrainingSet) -> str:
    return f"{len(training_set.images):,} {'simulated ' * training_set.simulated}{request.kind.plural}"
