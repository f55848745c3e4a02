"""Writes a trained classifier and its folds as model files.

A fold's file scores every image of the proteins that it left out, whenever the image arrives. A screen thus
compares a protein's normal and cancer cores under one model, which has seen neither.
"""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from atlas.blobs import store_bytes
from atlas.models import Classifier, FoldModel, Target
from atlas.training.dataset import TrainingSet
from imaging.learning.evaluation import Fold
from imaging.learning.model_file import Model, ModelError, package_model
from imaging.learning.pipeline import Fitted

HELD_OUT = "held_out"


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


def check_fold(fold: Model, classifier: Model) -> None:
    alike = attrgetter("task", "classes", "multi_label", "feature_family", "feature_version")
    genes = fold.card.get(HELD_OUT)
    if alike(fold) != alike(classifier) or not (isinstance(genes, list) and all(map(_is_gene, genes))):
        raise ModelError(f"The model {classifier.name} has a fold that does not belong to it.")


def _is_gene(name: object) -> bool:
    return isinstance(name, str) and name.isprintable() and len(name) <= FoldModel.MAX_GENE_LENGTH


def store_folds(classifier: Classifier, folds: Iterable[Model]) -> None:
    files = [(store_bytes(fold.data, extension="onnx"), fold.card[HELD_OUT]) for fold in folds]
    FoldModel.objects.bulk_create(
        (FoldModel(classifier=classifier, gene=gene, file=file) for file, genes in files for gene in genes),
        ignore_conflicts=True,
    )
