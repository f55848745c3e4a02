"""Turns probabilities into called patterns, for a field or for a protein in a cell line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imaging.quality import UNCERTAIN_FIELD_FLAGS, first_flag
from imaging.vocabulary import PATTERNS, pattern_of

CALL_THRESHOLD = 0.45
# A call is uncertain when one of its ten yes-or-no decisions has a probability under this.
CONFIDENCE_THRESHOLD = 0.6
DIFFERENCE_THRESHOLD = 0.4


@dataclass(frozen=True)
class PatternCall:
    """`probabilities` and `variation` (the SD between cells, or between fields) have an entry per class.

    `confidence` is the probability of the least certain decision, either to call a pattern or to leave it
    out.
    """

    probabilities: np.ndarray
    patterns: tuple[str, ...]
    confidence: float
    uncertain: bool
    variation: np.ndarray
    classes: tuple[str, ...] = PATTERNS
    multi_label: bool = True


def called_classes(probabilities: np.ndarray, *, multi_label: bool = True) -> np.ndarray:
    """Marks, along the last axis, the most probable class and, if `multi_label`, all at the threshold."""
    best = np.arange(probabilities.shape[-1]) == probabilities.argmax(axis=-1)[..., None]
    return best | (probabilities >= CALL_THRESHOLD) if multi_label else best


def call_confidence(probabilities: np.ndarray, called: np.ndarray, *, multi_label: bool = True) -> np.ndarray:
    """The lowest probability of any decision in `called`. Both arrays are (..., classes)."""
    return np.where(called, probabilities, 1 - probabilities if multi_label else 1).min(axis=-1)


def called_patterns(
    probabilities: np.ndarray, classes: Sequence[str] = PATTERNS, *, multi_label: bool = True
) -> tuple[str, ...]:
    """The names of the called classes, most probable first."""
    probabilities = np.asarray(probabilities)
    called = called_classes(probabilities, multi_label=multi_label)
    return tuple(classes[index] for index in np.argsort(-probabilities, kind="stable") if called[index])


def make_call(
    probabilities: np.ndarray,
    variation: np.ndarray,
    classes: Sequence[str] = PATTERNS,
    *,
    multi_label: bool = True,
) -> PatternCall:
    """The call for one row of probabilities. Both arrays are (classes,)."""
    patterns = called_patterns(probabilities, classes, multi_label=multi_label)
    called = called_classes(probabilities, multi_label=multi_label)
    confidence = float(call_confidence(probabilities, called, multi_label=multi_label))
    uncertain = confidence < CONFIDENCE_THRESHOLD
    return PatternCall(probabilities, patterns, confidence, uncertain, variation, tuple(classes), multi_label)


def by_pattern(values: Mapping[str, float]) -> dict[str, float]:
    """Maps values by location to values by pattern. A pattern takes the largest of its locations, if any."""
    patterns: dict[str, float] = {}
    for name, value in values.items():
        if pattern := pattern_of(name):
            patterns[pattern] = max(value, patterns.get(pattern, 0))
    return patterns


def mean_and_spread(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and SD of each column."""
    mean = np.average(rows, axis=0, weights=weights)
    return mean, np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))


def combine_fields(
    probabilities: np.ndarray, cell_counts: np.ndarray, flags: Sequence[str] = ()
) -> PatternCall:
    """One call for a protein in a cell line, from probabilities of shape (fields, patterns).

    The cells of a field share its staining and focus, so a field's weight is the square root of its cell
    count. `flags` holds each field's, joined by semicolons. The call is uncertain if fields with
    UNCERTAIN_FIELD_FLAGS have most of the weight.
    """
    if not len(probabilities):
        raise ValueError("There are no fields to combine.")
    weights = np.sqrt(np.maximum(cell_counts, 1))
    call = make_call(*mean_and_spread(np.asarray(probabilities, float), weights))
    doubtful = [row for row, raised in enumerate(flags) if first_flag(raised, UNCERTAIN_FIELD_FLAGS)]
    return replace(call, uncertain=True) if weights[doubtful].sum() > weights.sum() / 2 else call


def patterns_that_differ(calls: Mapping[str, PatternCall]) -> tuple[str, ...]:
    """Patterns called in one cell line, and neither called nor nearly as probable in another."""
    return tuple(
        pattern
        for index, pattern in enumerate(PATTERNS)
        if any(
            pattern in present.patterns
            and pattern not in absent.patterns
            and present.probabilities[index] - absent.probabilities[index] >= DIFFERENCE_THRESHOLD
            for present in calls.values()
            for absent in calls.values()
        )
    )
