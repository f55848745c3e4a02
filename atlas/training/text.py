"""Cards and tables as Markdown, which reads as well in a terminal as on a page."""

from collections.abc import Sequence

from atlas.models import Classifier
from atlas.training.cards import describe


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
