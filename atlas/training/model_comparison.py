"""Compares a new classifier with the active one, on proteins that neither was trained on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np

from atlas.analysis.classifiers import load_model, record_in, was_seen
from atlas.models import Classifier, Prediction
from atlas.models.kinds import kind_of_task
from atlas.storage.database import ROWS_AT_ONCE
from atlas.training.cards import words
from atlas.training.dataset import TrainingSet
from imaging.fluorescence.pattern_calls import called_classes
from imaging.learning.evaluation import macro_f1, resampled_scores
from imaging.vocabulary import PATTERNS, pattern_of

MIN_SHARED_PROTEINS = 6
# A new classifier must score higher in this share of the bootstrap samples of proteins.
MIN_SHARE_AHEAD = 0.9

# From a class to the name under which it is compared.
type Term = Callable[[str], str | None]


def compare_with_active(
    training_set: TrainingSet, probabilities: np.ndarray, active: Classifier
) -> dict[str, Any]:
    """`probabilities` are out of fold, a row per image. The result has "wins" and a "verdict" in words."""
    examples, theirs = training_set.examples, _held_out_predictions(training_set, active)
    shared = sorted(theirs)
    proteins = len(np.unique(groups := examples.groups[shared]))
    result = {"against": active.pk, "proteins": proteins, "wins": False}
    # Classifiers with different vocabularies are compared on the ten patterns.
    coarse = any(set(own) <= set(PATTERNS) for own in (examples.classes, active.classes))
    term: Term = pattern_of if coarse else str
    classes = list(dict.fromkeys(filter(None, map(term, examples.classes))))
    merge = np.array([[term(name) == merged for merged in classes] for name in examples.classes], bool)
    labels = examples.labels[shared] @ merge
    if proteins < MIN_SHARED_PROTEINS or not labels.any():
        return result | {
            "verdict": f"It cannot be compared with {active}, which has scored {proteins} of these proteins "
            f"without having been trained on them; {MIN_SHARED_PROTEINS} are needed."
        }
    new = called_classes(probabilities[shared], multi_label=examples.multi_label) @ merge
    old = np.array([_called(theirs[index], classes, term, examples.multi_label) for index in shared])
    (new_f1, new_samples), (old_f1, old_samples) = (_f1(own, labels, groups) for own in (new, old))
    ahead = float((new_samples > old_samples).mean())
    lacking = set(filter(None, map(term, active.classes))) - set(classes)
    objection = _reason_not_to_activate(training_set, active, lacking)
    if new_f1 <= old_f1:
        objection = "it is no better"
    elif ahead < MIN_SHARE_AHEAD:
        objection = f"a lead that holds in only {ahead:.0%} of resamples may be luck"
    return result | {
        "wins": not objection,
        "verdict": f"Macro F1 is {new_f1:.2f} against {old_f1:.2f} for {active}, "
        f"on {proteins:,} proteins held out from both: {objection or 'it is better'}.",
        "macro_f1": new_f1,
        "their_macro_f1": old_f1,
        "share_ahead": ahead,
    }


def _f1(called: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> tuple[float, np.ndarray]:
    """Macro F1, and its bootstrap samples."""
    observed = macro_f1((called & labels).sum(axis=0), called.sum(axis=0), labels.sum(axis=0))
    return float(observed), resampled_scores(called, labels, groups)["macro_f1"]


def _reason_not_to_activate(training_set: TrainingSet, active: Classifier, lacking: Collection[str]) -> str:
    """Why the new classifier should not replace the active one even if it scores higher, or ""."""
    if lacking:
        return f"it scores higher, but can never answer {', '.join(sorted(map(words, lacking)))}"
    if active.file_id and load_model(active.file_id).multi_label and not training_set.examples.multi_label:
        return "it scores higher, but can name only one pattern for a field"
    images = kind_of_task(active.task).objects.current()
    if training_set.simulated and images.filter(antibody__cohort__simulated=False).exists():
        return "it scores higher, but on simulated images alone"
    return ""


def _held_out_predictions(
    training_set: TrainingSet, active: Classifier
) -> dict[int, tuple[str, dict[str, float]]]:
    """By image index: the active classifier's label and probabilities, where it had not seen the protein."""
    groups = training_set.examples.groups
    record = record_in(active)
    # A file that does not say what it was trained on may have been trained on anything.
    seen = set(groups if record is None else groups[was_seen(training_set.images, record)])
    index_of = {analysis: index for index, analysis in enumerate(training_set.analysis_ids)}
    answers = {}
    for analyses in batched(index_of, ROWS_AT_ONCE, strict=False):
        stored = Prediction.objects.filter(classifier=active, analysis__in=analyses)
        columns = ("analysis", "out_of_fold", "label", "probabilities")
        for analysis, out_of_fold, label, probabilities in stored.exclude(label="").values_list(*columns):
            if out_of_fold or groups[index_of[analysis]] not in seen:
                answers[index_of[analysis]] = label, probabilities
    return answers


def _called(
    answer: tuple[str, Mapping[str, float]], classes: Sequence[str], term: Term, multi_label: bool
) -> list[bool]:
    """The active classifier's call. For single labels, it chooses among the new classifier's classes."""
    label, probabilities = answer
    if multi_label:
        named = {term(name) for name in label.split(";")}
    else:
        known = [name for name in probabilities if term(name) in classes]
        named = {term(max(known, key=probabilities.__getitem__))} if known else set()
    return [name in named for name in classes]
