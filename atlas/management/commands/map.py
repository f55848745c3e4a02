from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import pandas as pd

from atlas.files.tables.writing import write_csv
from atlas.management import base
from atlas.training.cards import markdown_table
from atlas.training.plots import protein_scatter
from atlas.training.protein_map import compute_protein_map


class Command(base.Command):
    help = "Clusters proteins by the features of their fields, and draws the map that the dashboard shows."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--out", type=Path, metavar="DIR", help="also write map.svg and map.csv")

    def handle(self, *, out: Path | None, **_: Any) -> None:
        if out:
            out.mkdir(parents=True, exist_ok=True)
        with self.progress("Mapping") as progress:
            drawn = compute_protein_map(progress=progress)
        rows = [(str(row["cluster"]), f"{row['proteins']:,}", row["name"]) for row in drawn.clusters]
        self.say(markdown_table(("Cluster", "Proteins", "Patterns"), rows))
        if out:
            table = pd.DataFrame(drawn.points).drop(columns="protein")
            write_csv(table.assign(patterns=table["patterns"].map(";".join)), out / "map.csv")
            (out / "map.svg").write_text(protein_scatter(drawn.points, drawn.clusters), encoding="utf-8")
