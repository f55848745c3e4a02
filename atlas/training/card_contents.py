"""What goes into a newly trained classifier's card."""

from dataclasses import asdict
from typing import Any

import numpy as np

from atlas.analysis.training_record import record_of
from atlas.models import Task
from atlas.training.cards import CARD_LAYOUT, percent
from atlas.training.dataset import TrainingSet
from atlas.training.request import UNITS, TrainingRequest
from imaging.learning.choices import LEARNERS, SELECTIONS
from imaging.learning.metrics import score_cells, score_images
from imaging.learning.pipeline import Fitted
from imaging.versions import RELEASE

ATLAS_CREDIT = "Trained on images and annotations of the Human Protein Atlas (proteinatlas.org)."
LISTED_FEATURES = 8


def default_name(request: TrainingRequest, training_set: TrainingSet) -> str:
    learner = "SVM" if request.learner == "svm" else request.learner.capitalize()
    return f"{learner}{' as published' * (request.method == 'paper')} on {_images(request, training_set)}"


def card_of(
    request: TrainingRequest, training_set: TrainingSet, rows: np.ndarray, fitted: Fitted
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
        "Training set": f"{_images(request, training_set)}{cells}, of {proteins:,} proteins",
        "Labels": sources,
        "Evaluation": f"{request.folds} folds by protein, scored per {scored}",
    }
    scores = score_images(examples, rows)
    if request.unit == "cell":
        scores, facts["By voting"] = score_cells(examples, rows), _in_short(scores)
    elif by_cell:
        facts["Single cells"] = _in_short(score_cells(examples, rows))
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


def _images(request: TrainingRequest, training_set: TrainingSet) -> str:
    things = "fields" if request.task == Task.FIELD_PATTERN else "cores"
    return f"{len(training_set.images):,} {'simulated ' * training_set.simulated}{things}"


def _in_short(scores: dict[str, Any]) -> str:
    return f"accuracy {percent(scores['accuracy'])}, macro F1 {scores['macro_f1']:.2f}"
