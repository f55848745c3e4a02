"""Exports and imports classifiers, with their folds."""

import json
from typing import BinaryIO

from django.utils.text import slugify

from atlas.errors import InputError, LimitError
from atlas.models import Blob, Classifier
from atlas.training.activation import store_model
from atlas.training.cards import describe, headline
from atlas.training.fold_models import check_fold, store_folds
from imaging.learning.bundle import bundled, unbundled
from imaging.learning.families import check_current
from imaging.learning.model_file import Model, ModelError

MAX_FILE_BYTES = 1 << 30


def export_classifier(classifier: Classifier) -> tuple[str, bytes]:
    """A name for the file, and its content."""
    if classifier.file is None:
        raise InputError(f"{classifier} is a rule built into Markerlens, so it has no file")
    folds = Blob.objects.filter(pk__in=classifier.fold_models.values("file")).order_by("pk")
    data = bundled(classifier.file.read(), map(Blob.read, folds))
    return f"{slugify(classifier.name) or classifier.task}.onnx", data


def import_classifier(stream: BinaryIO) -> tuple[Classifier, bool]:
    """The classifier, and whether it is new here. Importing never activates."""
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20:,} MB")
    try:
        own_file, fold_files = unbundled(data)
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
