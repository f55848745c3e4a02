"""Scores every image of a training protein, labelled or not, by the fold that left the protein out.

A screen then compares a protein's normal and cancer cores under one classifier, which has seen neither.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from atlas.analysis.on_demand import ensure_features
from atlas.analysis.predictions import DIGITS, by_class
from atlas.models import Classifier, HeldOutScore, State, Task
from atlas.training.dataset import TrainingSet
from atlas.training.labels import images_of
from atlas.training.stored_rows import stored_rows
from imaging.learning.evaluation import Fold

IMAGES_AT_ONCE = 500


class HeldOutScores:
    def __init__(self, task: str, training_set: TrainingSet) -> None:
        self._training_set, self._of_fields = training_set, task == Task.FIELD_PATTERN
        self._scores: list[HeldOutScore] = []
        self._images: dict[int | None, dict[int, int]] = defaultdict(dict)
        analysed = images_of(task).filter(analysis__state=State.OK)
        for image, antibody, analysis in analysed.values_list("pk", "antibody", "analysis"):
            self._images[training_set.group_of_antibody.get(antibody)][analysis] = image

    def add(self, fold: Fold) -> None:
        groups = np.unique(self._training_set.examples.groups[fold.held]).tolist()
        image_of = {analysis: image for group in groups for analysis, image in self._images[group].items()}
        ids = list(image_of)
        for start in range(0, len(ids), IMAGES_AT_ONCE):
            self._score(fold, ids[start : start + IMAGES_AT_ONCE], image_of)

    def save(self, classifier: Classifier) -> None:
        for score in self._scores:
            score.classifier = classifier
        for start in range(0, len(self._scores), IMAGES_AT_ONCE):
            HeldOutScore.objects.bulk_create(
                self._scores[start : start + IMAGES_AT_ONCE], ignore_conflicts=True
            )

    def _score(self, fold: Fold, ids: Sequence[int], image_of: dict[int, int]) -> None:
        families = self._training_set.layout.family.split("+")
        ensure_features(ids, families=families)
        rows = list(stored_rows(ids, families))
        if not rows:
            return
        predicted = fold.fitted.predict(np.vstack([features.values for _, features, _ in rows]))
        ends = np.cumsum([len(weights) for _, _, weights in rows])
        for (analysis, _, weights), cells in zip(rows, np.split(predicted, ends[:-1]), strict=True):
            mean = np.average(cells, axis=0, weights=weights)
            score = HeldOutScore(
                analysis_id=analysis, probabilities=by_class(self._training_set.examples.classes, mean)
            )
            if self._of_fields:
                score.field_id, score.cell_probabilities = image_of[analysis], cells.round(DIGITS).tolist()
            else:
                score.core_id = image_of[analysis]
            self._scores.append(score)
