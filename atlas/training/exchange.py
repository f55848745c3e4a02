"""Exports and imports classifiers, and stores their folds.

A fold's model scores every image of the proteins that it left out, whenever the image arrives. A screen thus
compares a protein's normal and cancer cores under one model, which has seen neither.
"""

import json
from collections.abc import Iterable
from operator import attrgetter
from typing import BinaryIO

from django.utils.text import slugify

from atlas.errors import InputError, LimitError
from atlas.models import Blob, Classifier, FoldModel
from atlas.storage.blobs import store_bytes
from atlas.training.activation import store_model
from atlas.training.cards import describe, headline
from imaging.learning.bundle import bundle_folds, split_bundle
from imaging.learning.families import check_current
from imaging.learning.model_file import Model, ModelError

MAX_FILE_BYTES = 1 << 30

HELD_OUT = "held_out"


def export_classifier(classifier: Classifier) -> tuple[str, bytes]:
    """A name for the file, and its content."""
    if classifier.file is None:
        raise InputError(f"{classifier} is a rule built into Markerlens, so it has no file")
    folds = Blob.objects.filter(pk__in=classifier.fold_models.values("file")).order_by("pk")
    data = bundle_folds(classifier.file.read(), map(Blob.read, folds))
    return f"{slugify(classifier.name) or classifier.task}.onnx", data


def import_classifier(stream: BinaryIO) -> tuple[Classifier, bool]:
    """The classifier, and whether it is new here. Importing never activates."""
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20:,} MB")
    try:
        own_file, fold_files = split_bundle(data)
        check_current(model := Model.from_bytes(own_file))
        folds = list(map(Model.from_bytes, fold_files))
        for fold in folds:
            check_fold(fold, model)
    except ModelError as error:
        raise InputError(str(error)) from error
    try:
        listed = Classifier(task=model.task, classes=model.classes, card=model.card, file_id="unsaved")
        describe(listed), headline(listed), json.dumps(model.card, allow_nan=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"The card of the model {model.name} is damaged") from error
    classifier, is_new = store_model(model)
    store_folds(classifier, folds)
    return classifier, is_new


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
