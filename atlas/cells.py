"""Stored cells, and what the active classifier says of each."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from atlas.models import Prediction
from imaging.fluorescence.pattern_calls import called_patterns


class CellCall(NamedTuple):
    """Both are empty for a cell of an unusable field."""

    patterns: tuple[str, ...]
    probabilities: dict[str, float]


def cell_calls(analysis_ids: Collection[int]) -> Callable[[int, int], CellCall]:
    """Looks up a cell of these analyses by its analysis's id and its label."""
    predictions = Prediction.objects.filter(analysis__in=analysis_ids, classifier__active=True)
    stored = {
        analysis: (classes, multi_label is not False, rows)
        for analysis, classes, multi_label, rows in predictions.values_list(
            "analysis", "classifier__classes", "classifier__card__scores__multi_label", "cell_probabilities"
        )
    }

    def call(analysis_id: int, label: int) -> CellCall:
        if analysis_id not in stored:
            return CellCall((), {})
        classes, multi_label, rows = stored[analysis_id]
        called = called_patterns(rows[label - 1], classes, multi_label=multi_label)
        return CellCall(called, dict(zip(classes, rows[label - 1], strict=True)))

    return call
