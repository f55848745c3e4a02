"""The papers' tables, from each method's held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from atlas.training.cards import decimal, percent, words
from atlas.training.dataset import TrainingSet
from imaging.learning.pipeline import scaled
from imaging.learning.selection import rank_features

BEST_BY_FOREST, BEST_BY_SDA = 16, 4
_FIGURES = {
    "Accuracy": ("accuracy", percent),
    "Top-1": ("top_1", percent),
    "Recall": ("macro_recall", decimal),
    "Precision": ("macro_precision", decimal),
    "F1": ("macro_f1", decimal),
    "AUC": ("macro_auc", decimal),
}

Scores = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def by_class(scores: dict[str, Scores]) -> Table:
    """The first paper's Table 1, with the default learner beside it."""
    shown = [
        f"{learner}, {unit}" for learner in ("SVM", "RF", "Blend") for unit in ("field", "cell", "voting")
    ]
    counted = scores["SVM, field"], scores["SVM, cell"]
    rows = [
        [
            words(row["name"]),
            *(f"{own['per_class'][index]['count']:,}" for own in counted),
            *(percent(scores[name]["per_class"][index]["recall"]) for name in shown),
        ]
        for index, row in enumerate(counted[0]["per_class"])
    ]
    accuracies = [percent(scores[name]["accuracy"]) for name in shown]
    rows.append(["Overall accuracy", *(f"{own['count']:,}" for own in counted), *accuracies])
    return Table("Recall by class", ["Class", "Fields", "Cells", *shown], rows)


def overall(scores: dict[str, Scores], folds: int) -> Table:
    """The second paper's Figure 5a, with every other method."""
    first = next(iter(scores.values()))
    figures = {name: figure for name, figure in _FIGURES.items() if first["multi_label"] or name != "Top-1"}
    majority = {f"Always {words(first['majority']['label'])}": first["majority"] | {"count": first["count"]}}
    rows = [
        [
            name,
            f"{own['count']:,}",
            *(write(own.get(key)) for key, write in figures.values()),
            " to ".join(map(decimal, own.get("intervals", {}).get("macro_f1", ()))),
        ]
        for name, own in (scores | majority).items()
    ]
    title = f"Every method, in {folds} folds by protein (macro averages)"
    return Table(title, ["Method", "Examples", *figures, "F1, 95% interval"], rows)


def feature_ranks(training_set: TrainingSet, seed: int) -> Table:
    """The first paper's Table 2. It describes all the data, and no score depends on it."""
    scaling, examples = scaled(training_set.examples)
    names = [training_set.layout.names[column] for column in scaling.columns]
    forest, sda = (
        {
            names[column]: str(rank)
            for rank, column in enumerate(rank_features(examples, selection=way, seed=seed), 1)
        }
        for way in ("forest", "sda")
    )
    shown = dict.fromkeys([*list(forest)[:BEST_BY_FOREST], *list(sda)[:BEST_BY_SDA]])
    rows = [[forest.get(name, ""), sda.get(name, ""), name] for name in shown]
    return Table(f"Features by rank (SDA kept {len(sda)} of {len(names):,})", ["RF", "SDA", "Feature"], rows)
