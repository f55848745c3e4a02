"""Writes a trained classifier and its folds as model files."""

from collections.abc import Mapping
from typing import Any

from atlas.models import Target
from atlas.training.dataset import TrainingSet
from atlas.training.fold_models import HELD_OUT
from imaging.learning.evaluation import Fold
from imaging.learning.model_file import Model, package_model
from imaging.learning.pipeline import Fitted


def model_of(
    fitted: Fitted, training_set: TrainingSet, *, task: str, name: str, card: Mapping[str, Any]
) -> Model:
    examples, layout = training_set.examples, training_set.layout
    return package_model(
        fitted.as_graph(),
        task=task,
        name=name,
        classes=examples.classes,
        multi_label=examples.multi_label,
        feature_family=layout.family,
        feature_version=layout.version,
        feature_names=[layout.names[column] for column in fitted.scaling.columns],
        card=card,
    )


def fold_of(fold: Fold, training_set: TrainingSet, *, task: str, name: str) -> Model:
    """Its card lists the genes that it left out."""
    groups = set(training_set.examples.groups[fold.held].tolist())
    targets = Target.objects.values_list("antibody", "protein__ensembl_id", "protein__folded_name")
    genes = {
        ensembl_id or folded_name
        for antibody, ensembl_id, folded_name in targets
        if training_set.group_of_antibody.get(antibody) in groups
    }
    return model_of(fold.fitted, training_set, task=task, name=name, card={HELD_OUT: sorted(genes)})
