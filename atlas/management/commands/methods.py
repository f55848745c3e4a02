from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from atlas.management import base
from atlas.management.training_options import add_training_set_options
from atlas.training.cards import markdown_table
from atlas.training.methods import compare_methods
from atlas.training.plots import precision_curves
from atlas.training.request import FEATURES, TrainingRequest

CURVES = 6


class Command(base.Command):
    help = "Prints a paper's comparison of methods, from your data. No classifier is kept."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add_training_set_options(parser)
        networks = [name for name in FEATURES if name != "measured"]
        add(
            "--deep",
            action="append",
            default=[],
            choices=networks,
            help="also try a network's features; repeatable",
        )
        add("--out", type=Path, metavar="DIR", help="also write methods.md and precision.svg")

    def handle(self, *, deep: list[str], out: Path | None, **options: Any) -> None:
        request = TrainingRequest(
            **{name: options[name] for name in ("task", "classes", "cohort", "folds", "seed")}
        )
        if out:
            out.mkdir(parents=True, exist_ok=True)
        with self.progress("Comparing") as progress:
            comparison = compare_methods(
                request, features=["measured", *dict.fromkeys(deep)], progress=progress
            )
        tables = [
            f"## {table.title}\n\n{markdown_table(table.columns, table.rows)}" for table in comparison.tables
        ]
        text = "\n\n".join([*tables, *comparison.notes])
        self.say(text)
        if out:
            best = sorted(comparison.scores.items(), key=lambda pair: -pair[1]["accuracy"])[:CURVES]
            curves = precision_curves({name: scores["precision_recall"] for name, scores in best})
            (out / "methods.md").write_text(f"{text}\n", encoding="utf-8")
            (out / "precision.svg").write_text(curves, encoding="utf-8")
