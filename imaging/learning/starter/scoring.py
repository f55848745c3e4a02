"""Calibrates and scores the predictions for real fields that a model was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from imaging.fluorescence.pattern_calls import CONFIDENCE_THRESHOLD, call_confidence, called_classes
from imaging.fluorescence.patterns import clearest_evidence
from imaging.learning.starter.corpus import Sample
from imaging.learning.starter.training import label_row
from imaging.statistics import ratio
from imaging.vocabulary import PATTERNS

RESAMPLES = 1000
# Keeps the offsets of rare patterns near the common one: a handful of fields cannot set them.
_OFFSET_PRIOR = 2.0


@dataclass(frozen=True)
class HeldOut:
    """A field's cells as a model that never saw it scored them."""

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
            surprise = -np.log(np.where(labels, probabilities, 1 - probabilities) + 1e-9)
            return (shares @ surprise).sum() + _OFFSET_PRIOR * len(PATTERNS) * calibration.offsets.var()

        best = minimize(loss, np.append(1.0, np.zeros(len(PATTERNS))), method="L-BFGS-B").x
        return cls(float(best[0]), best[1:])


def scores(samples: Sequence[Sample], probabilities: np.ndarray) -> dict[str, Any]:
    """As JSON. An antibody's fields share one vote, and the interval resamples antibodies."""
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
    """For each column, how often a positive row outranks a negative one. NaN if either kind is absent."""
    ranks = rankdata(probabilities, axis=0).T
    wins = (np.sign(ranks[:, :, None] - ranks[:, None]) + 1) / 2
    pairs = (labels.T * weights)[:, :, None] * (~labels.T * weights)[:, None]
    return ratio((wins * pairs).sum(axis=(1, 2)), pairs.sum(axis=(1, 2)), empty=np.nan)


def _labels(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
    labels = np.array([label_row(sample.patterns) for sample in samples], bool)
    return labels, np.array([sample.share for sample in samples])
