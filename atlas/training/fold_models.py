"""Checks and stores the folds of a classifier.

A fold's file scores every image of the proteins that it left out, whenever the image arrives. A screen thus
compares a protein's normal and cancer cores under one model, which has seen neither.
"""

from collections.abc import Iterable
from operator import attrgetter

from atlas.models import Classifier, FoldModel
from atlas.storage.blobs import store_bytes
from imaging.learning.model_file import Model, ModelError

HELD_OUT = "held_out"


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
