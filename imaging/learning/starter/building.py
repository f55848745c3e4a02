"""Builds the starter model: cross-validates and calibrates it on real fields, then trains it on all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from imaging.fluorescence.features import CELL_FAMILY, FEATURE_VERSION, measure_field
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.pattern_calls import CONFIDENCE_THRESHOLD, call_confidence, called_classes
from imaging.fluorescence.patterns import TASK, clearest_evidence, light_weights
from imaging.fluorescence.segmentation import segment_field
from imaging.fluorescence.segmentation.regions import measure_regions, touches_border
from imaging.learning.examples import grouped_folds
from imaging.learning.model_file import Model, package_model
from imaging.learning.starter.card import write_card
from imaging.learning.starter.examples import Example, Sample, read_files
from imaging.learning.starter.training import Ensemble, Recipe, label_row, train
from imaging.statistics import ratio
from imaging.vocabulary import PATTERNS

# The shipped model averages several networks. Validation trains one a fold, so its scores are conservative.
MEMBERS = 4

FOLDS = 5
FEWER_CHANNELS = {"protein_and_nucleus": ("green", "blue"), "protein_alone": ("green",)}
_ALL_CHANNELS = ("green", "blue", "red", "yellow")

RESAMPLES = 1000
# Keeps the offsets of rare patterns near the common one: a handful of fields cannot set them.
_OFFSET_PRIOR = 2.0


@dataclass(frozen=True)
class HeldOut:
    """A field's logits (cells x patterns) and cell weights, from the fold that left it out."""

    sample: Sample
    fold: int
    logits: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Calibration:
    slope: float
    offsets: np.ndarray

    def of_field(self, field: HeldOut) -> np.ndarray:
        return clearest_evidence(expit(self.slope * field.logits + self.offsets), field.weights)

    @classmethod
    def fit(cls, fields: Sequence[HeldOut]) -> Calibration:
        """Maximises the likelihood of the fields' labels."""
        labels, shares = _labels([field.sample for field in fields])

        def loss(parameters: np.ndarray) -> float:
            calibration = cls(parameters[0], parameters[1:])
            probabilities = np.array([calibration.of_field(field) for field in fields])
            log_loss = -np.log(np.where(labels, probabilities, 1 - probabilities) + 1e-9)
            return (shares @ log_loss).sum() + _OFFSET_PRIOR * len(PATTERNS) * calibration.offsets.var()

        best = minimize(loss, np.append(1.0, np.zeros(len(PATTERNS))), method="L-BFGS-B").x
        return cls(float(best[0]), best[1:])


def build_model(samples: Sequence[Sample], examples: Sequence[Example], recipe: Recipe) -> Model:
    calibration, scores = cross_validate(samples, examples, recipe)
    ensemble = train(examples, replace(recipe, members=MEMBERS))
    return package_model(
        ensemble.as_graph(calibration.slope, calibration.offsets),
        task=TASK,
        name="starter",
        classes=PATTERNS,
        multi_label=True,
        feature_family=CELL_FAMILY,
        feature_version=FEATURE_VERSION,
        feature_names=ensemble.names,
        card=write_card(samples, examples, scores),
    )


def cross_validate(
    samples: Sequence[Sample], examples: Sequence[Example], recipe: Recipe
) -> tuple[Calibration, dict[str, Any]]:
    """The calibration for a model trained on all the examples, and the held-out scores.

    A fold's model sees no pixel of the fold's antibodies, not even as a canvas, and is calibrated
    on the other folds. Each held-out field is read from its files as `analyze` reads it.
    """
    scored = [sample for sample in samples if sample.is_scored]
    labels, _ = _labels(scored)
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
    loaded = load_field(read_files(path for path in sample.files if path.stem.endswith(tuple(colours))))
    cells, nuclei = segment_field(loaded.image, nuclei=loaded.nuclei)
    features = measure_field(loaded.image, cells, nuclei)[0]
    on_border = touches_border(measure_regions(cells), cells.shape)
    return HeldOut(sample, fold, model.logits(features), light_weights(features, on_border))


def scores(samples: Sequence[Sample], probabilities: np.ndarray) -> dict[str, Any]:
    """Scores as JSON, from `probabilities` (fields x patterns).

    An antibody's fields share one vote, and the interval resamples antibodies.
    """
    labels, shares = _labels(samples)
    called = called_classes(probabilities)
    sure = call_confidence(probabilities, called) >= CONFIDENCE_THRESHOLD
    best_is_right = labels[np.arange(len(labels)), probabilities.argmax(axis=1)]
    counts, named, hits = shares @ labels, shares @ called, shares @ (labels & called)
    aucs = weighted_aucs(probabilities, labels, shares)
    group = np.unique([sample.group for sample in samples], return_inverse=True)[1]
    groups = group.max() + 1
    draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
    resampled = np.array([weighted_aucs(probabilities, labels, shares * draw[group]) for draw in draws])
    resampled = np.nanmean(resampled[~np.isnan(resampled).all(axis=1)], axis=1)
    return {
        "fields": len(samples),
        "macro_auc": float(np.nanmean(aucs)),
        "macro_auc_interval": np.quantile(resampled, (0.025, 0.975)).tolist(),
        "top_1": float(np.average(best_is_right, weights=shares)),
        "sure_share": float(np.average(sure, weights=shares)),
        "top_1_when_sure": float(shares @ (best_is_right & sure) / max(shares @ sure, 1e-9)),
        "per_class": {
            pattern: {
                "count": round(counts[index]),
                "auc": float(aucs[index]),
                "precision": float(hits[index] / named[index]) if named[index] else None,
                "recall": float(hits[index] / counts[index]),
            }
            for index, pattern in enumerate(PATTERNS)
            if not np.isnan(aucs[index])
        },
    }


def weighted_aucs(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's AUC, with weighted rows. It is NaN if positives or negatives are absent."""
    ranks = rankdata(probabilities, axis=0).T
    wins = (np.sign(ranks[:, :, None] - ranks[:, None]) + 1) / 2
    pairs = (labels.T * weights)[:, :, None] * (~labels.T * weights)[:, None]
    return ratio((wins * pairs).sum(axis=(1, 2)), pairs.sum(axis=(1, 2)), empty=np.nan)


def _labels(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
    labels = np.array([label_row(sample.patterns) for sample in samples], bool)
    return labels, np.array([sample.share for sample in samples])
