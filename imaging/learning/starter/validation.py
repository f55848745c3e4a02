"""Cross-validates the recipe on the real fields, each read from its files as `analyze` reads it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features import measure_field
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.patterns import light_weights
from imaging.fluorescence.segmentation import segment_field
from imaging.fluorescence.segmentation.regions import measure_regions, touches_border
from imaging.learning.folds import grouped_folds
from imaging.learning.starter.corpus import Sample, read_files
from imaging.learning.starter.examples import Example
from imaging.learning.starter.scoring import Calibration, HeldOut, scores
from imaging.learning.starter.training import Ensemble, Recipe, label_row, train

FOLDS = 5
FEWER_CHANNELS = {"protein_and_nucleus": ("green", "blue"), "protein_alone": ("green",)}
_ALL_CHANNELS = ("green", "blue", "red", "yellow")


def cross_validate(
    samples: Sequence[Sample], examples: Sequence[Example], recipe: Recipe
) -> tuple[Calibration, dict[str, Any]]:
    """The calibration for a model trained on all the examples, and the held-out scores.

    A fold's model sees no pixel of the fold's antibodies, not even as a canvas, and is calibrated
    on the other folds.
    """
    scored = [sample for sample in samples if sample.is_scored]
    labels = np.array([label_row(sample.patterns) for sample in scored], bool)
    folds = grouped_folds(labels, np.array([sample.group for sample in scored]), folds=FOLDS, seed=0)
    fold_of = {sample.group: int(fold) for sample, fold in zip(scored, folds, strict=True)}
    models = [
        train([example for example in examples if fold_of.get(example.sample.group) != fold], recipe)
        for fold in range(FOLDS)
    ]

    def held_out(colours: Sequence[str]) -> list[HeldOut]:
        return [
            _held_out(sample, colours, fold, models[fold]) for sample, fold in zip(scored, folds, strict=True)
        ]

    fields = held_out(_ALL_CHANNELS)
    calibrations = [
        Calibration.fit([field for field in fields if field.fold != fold]) for fold in range(FOLDS)
    ]

    def summary(chosen: Sequence[HeldOut]) -> dict[str, Any]:
        probabilities = np.array([calibrations[field.fold].of_field(field) for field in chosen])
        return scores([field.sample for field in chosen], probabilities)

    return Calibration.fit(fields), {
        "set_aside": summary([field for field in fields if field.sample.set_aside]),
        "all_fields": summary(fields),
        **{name: summary(held_out(colours)) for name, colours in FEWER_CHANNELS.items()},
    }


def _held_out(sample: Sample, colours: Sequence[str], fold: int, model: Ensemble) -> HeldOut:
    features, on_border = _measure(sample, colours)
    return HeldOut(sample, fold, model.logits(features), light_weights(features, on_border))


def _measure(sample: Sample, colours: Sequence[str]) -> tuple[FeatureSet, np.ndarray]:
    loaded = load_field(read_files(path for path in sample.files if path.stem.endswith(tuple(colours))))
    cells, nuclei = segment_field(loaded.image, nuclei=loaded.nuclei)
    return measure_field(loaded.image, cells, nuclei)[0], touches_border(measure_regions(cells), cells.shape)
