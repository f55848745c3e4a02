"""From probabilities to named patterns, for a field or for a protein in a cell line."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from imaging.vocabulary import PATTERNS

CALL_THRESHOLD = 0.45
# A call is uncertain when one of its ten yes-or-no decisions is less sure than this.
CONFIDENCE_THRESHOLD = 0.6
DIFFERENCE_THRESHOLD = 0.4


@dataclass(frozen=True)
class PatternCall:
    """`probabilities` and `variation` (the SD between cells, or between fields) follow PATTERNS.

    `confidence` is the probability of the call's least sure decision, to name a pattern or to leave it out.
    """

    probabilities: np.ndarray
    patterns: tuple[str, ...]
    confidence: float
    uncertain: bool
    variation: np.ndarray


def called_patterns(probabilities: np.ndarray) -> tuple[str, ...]:
    """The most probable pattern and any others that reach CALL_THRESHOLD, most probable first."""
    probabilities = np.asarray(probabilities)
    best, *others = np.argsort(-probabilities, kind="stable")
    return PATTERNS[best], *(PATTERNS[other] for other in others if probabilities[other] >= CALL_THRESHOLD)


def make_call(probabilities: np.ndarray, variation: np.ndarray) -> PatternCall:
    patterns = called_patterns(probabilities)
    confidence = float(np.where(np.isin(PATTERNS, patterns), probabilities, 1 - probabilities).min())
    return PatternCall(probabilities, patterns, confidence, confidence < CONFIDENCE_THRESHOLD, variation)


def mean_and_spread(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and SD of each column."""
    mean = np.average(rows, axis=0, weights=weights)
    return mean, np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))


def combine_fields(probabilities: np.ndarray, cell_counts: np.ndarray) -> PatternCall:
    """One call from the fields (rows) of a protein in a cell line; `variation` is between those fields.

    Cells of a field share its staining and focus, so a field weighs as the square root of its cells.
    """
    if not len(probabilities):
        raise ValueError("There are no fields to combine.")
    return make_call(*mean_and_spread(np.asarray(probabilities, float), np.sqrt(np.maximum(cell_counts, 1))))


def patterns_that_differ(calls: Mapping[str, PatternCall]) -> tuple[str, ...]:
    """Patterns called in one cell line and not in another, where they are less probable by a clear margin."""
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
