"""Writes a trained classifier and its folds as model files.

A fold's file scores every image of the proteins that it left out, whenever the image arrives. A screen thus
compares a protein's normal and cancer cores under one model, which has seen neither.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from atlas.blobs import store_bytes
from atlas.models import Blob, Classifier, FoldModel
from atlas.training.dataset import TrainingSet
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


def store_folds(
    classifier: Classifier, training_set: TrainingSet, folds: Iterable[tuple[np.ndarray, bytes]]
) -> None:
    """Each fold is a mask over the images that it left out, and its file."""
    file_of_group: dict[int, Blob] = {}
    for held, data in folds:
        file = store_bytes(data, extension="onnx")
        file_of_group |= dict.fromkeys(training_set.examples.groups[held].tolist(), file)
    FoldModel.objects.bulk_create(
        (
            FoldModel(classifier=classifier, antibody_id=antibody, file=file_of_group[group])
            for antibody, group in training_set.group_of_antibody.items()
            if group in file_of_group
        ),
        ignore_conflicts=True,
    )
