"""A classifier's card, laid out for a page or a terminal.

`Classifier.card` holds the figures as JSON; docs/training.md lists its keys.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from atlas.files.svg import Svg
from atlas.models import Classifier
from atlas.training import plots

CARD_LAYOUT = 1
CLASS_COLUMNS = ("Class", "Examples", "Proteins", "Precision", "Recall", "F1", "AUC")


@dataclass(frozen=True)
class Figure:
    """One headline score, as text. `baseline` is the score of always predicting the majority class."""

    name: str
    value: str
    interval: str = ""
    baseline: str = ""


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    svg: Svg


@dataclass(frozen=True)
class Card:
    """Plain text, except for the plots. A classifier that was not cross-validated has only facts."""

    facts: list[tuple[str, str]]
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    class_columns: tuple[str, ...] = CLASS_COLUMNS
    class_rows: list[tuple[str, ...]] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


def describe(classifier: Classifier) -> Card:
    card = classifier.card
    facts = [("Task", classifier.get_task_display()), ("Classes", ", ".join(map(words, classifier.classes)))]
    if classifier.file_id is None:
        return Card([*facts, ("Method", "Grades optical density as a pathologist would, with no training")])
    if card.get("layout") != CARD_LAYOUT:
        texts = {key: text for key, text in card.items() if isinstance(text, str)}
        return Card(facts + [(words(key[:1].upper() + key[1:]), text) for key, text in texts.items()])
    scores = card["scores"]
    return Card(
        facts=facts + [(str(name), str(text)) for name, text in card["facts"]],
        verdict=card.get("comparison", {}).get("verdict", ""),
        notes=[str(note) for note in card["notes"]],
        figures=_figures(scores),
        class_rows=[
            (
                words(row["name"]),
                f"{row['count']:,}",
                f"{row['proteins']:,}",
                *(decimal(row[key]) for key in ("precision", "recall", "f1", "auc")),
            )
            for row in scores["per_class"]
        ],
        plots=_plots(scores),
    )


def headline(classifier: Classifier) -> str:
    """One line for a list of classifiers; empty if Markerlens did not cross-validate it."""
    return summary(classifier.card["scores"]) if classifier.card.get("layout") == CARD_LAYOUT else ""


def summary(scores: dict[str, Any]) -> str:
    return f"accuracy {percent(scores['accuracy'])}, macro F1 {decimal(scores['macro_f1'])}"


def words(name: str) -> str:
    return "ER" if name == "er" else name.replace("_", " ")


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _figures(scores: dict[str, Any]) -> list[Figure]:
    shown = (
        ("accuracy", "Accuracy (every label right)" if scores["multi_label"] else "Accuracy", percent),
        *([("top_1", "Likeliest label right", percent)] if scores["multi_label"] else []),
        ("macro_f1", "Macro F1", decimal),
        ("macro_auc", "Macro AUC", decimal),
        ("calibration_error", "Calibration error", percent),
    )
    return [
        Figure(
            name,
            write(scores[key]),
            " to ".join(map(write, scores["intervals"].get(key, ()))),
            write(scores["majority"].get(key)),
        )
        for key, name, write in shown
    ]


def _plots(scores: dict[str, Any]) -> list[Plot]:
    names = [words(row["name"]) for row in scores["per_class"]]
    return [
        Plot(
            "Confusion",
            "Rows are the true labels and columns the predictions. Shading is the share of the row.",
            plots.confusion_matrix(scores["confusion"], names),
        ),
        Plot(
            "Calibration",
            "A well-calibrated model lies on the diagonal: of its predictions at 70%, 70% are correct.",
            plots.calibration_curve(scores["calibration"]),
        ),
        Plot(
            "Precision as confidence falls",
            "The share of predictions that are right, when only the most confident are kept.",
            plots.precision_curves({"": scores["precision_recall"]}),
        ),
    ]


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[text.replace("|", "\\|") for text in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def card_text(classifier: Classifier) -> str:
    card = describe(classifier)
    parts = [f"# {classifier}", "\n".join(f"- {name}: {text}" for name, text in card.facts)]
    if card.figures:
        figures = [(row.name, row.value, row.interval, row.baseline) for row in card.figures]
        confusion, names = classifier.card["scores"]["confusion"], [row[0] for row in card.class_rows]
        parts += [
            markdown_table(("Held out", "Score", "95% interval", "Majority class"), figures),
            markdown_table(card.class_columns, card.class_rows),
            markdown_table(
                ["Label \\ predicted", *names, "nothing"][: len(confusion[0]) + 1],
                [[name, *map(str, row)] for name, row in zip(names, confusion, strict=True)],
            ),
        ]
    return "\n\n".join([*parts, *card.notes])
