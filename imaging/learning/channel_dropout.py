"""Hides reference channels from some training fields, so that a classifier learns to do without them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imaging.fluorescence.features.columns import references_needed
from imaging.learning.examples import Examples

HIDDEN_ROLES = (("er",), ("microtubules",), ("er", "microtubules"))
HIDDEN_SHARE = 0.25
# A smaller training set cannot spare any of what it shows.
FEWEST_IMAGES = 100

ColumnSets = tuple[tuple[int, ...], ...]


def reference_columns(names: Sequence[str]) -> ColumnSets:
    """For each way of lacking references, the features that go missing."""
    return tuple(
        tuple(column for column, name in enumerate(names) if references_needed(name) & set(roles))
        for roles in HIDDEN_ROLES
    )


def hide(examples: Examples, column_sets: ColumnSets, seed: int) -> Examples:
    if not any(column_sets) or len(examples.sizes) < FEWEST_IMAGES:
        return examples
    draws = np.random.default_rng(seed).random(len(examples.sizes))
    chosen_set = (draws / HIDDEN_SHARE * len(column_sets)).astype(int)
    values = examples.values.copy()
    for number, columns in enumerate(column_sets):
        values[np.ix_(examples.rows_of(chosen_set == number), np.array(columns, int))] = np.nan
    return replace(examples, values=values)
