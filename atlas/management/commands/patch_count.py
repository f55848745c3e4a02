from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from django.core.management.base import CommandError

from atlas.catalog.vocabulary import level_term
from atlas.errors import InputError
from atlas.files.analyze.cores import measure_patch_fractions
from atlas.files.analyze.inputs import find_items
from atlas.files.processes import map_in_order
from atlas.files.tables.values import fold
from atlas.files.tables.writing import write_csv
from atlas.management import base
from imaging.tissue.paper.patch_count import search_patch_count
from imaging.tissue.paper.patch_count_plot import plot_patch_count_search
from imaging.vocabulary import LEVELS


class Command(base.Command):
    help = "Searches for the patch count that best tells a sheet's expression levels apart."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sheet", type=Path, help="with the columns image and level, and optionally gene")
        add("--out", required=True, type=Path, metavar="DIR", help="for the table and the plot")
        add("--jobs", type=base.count, metavar="N", help="processes to use (default: one per core)")

    def uses_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *, sheet: Path, out: Path, jobs: int | None, **options: Any) -> None:
        items = find_items([sheet], kind="tissue", out=out, defaults={})
        items = [item for item in items if item.sheet.get("level")]
        levels = {item.sheet["level"] for item in items}
        if unknown := {level for level in levels if level_term(level) not in LEVELS}:
            raise InputError(f"The level {min(unknown)!r} is not one of {', '.join(LEVELS)}")
        cores: list[tuple[np.ndarray, str, str]] = []
        problems = []
        killed: np.ndarray | str = "its process was killed"
        with self.progress("Choosing patches") as progress:
            measured = map_in_order(measure_patch_fractions, items, jobs=jobs, if_killed=killed)
            for done, (item, fractions) in enumerate(zip(items, measured, strict=True), 1):
                if isinstance(fractions, str):
                    problems.append(f"{item.name}: {fractions}")
                else:
                    protein = fold(item.sheet.get("gene") or item.name)
                    cores.append((fractions, level_term(item.sheet["level"]), protein))
                progress(done / len(items), "")
        self.list_problems(problems)
        if len({level for _, level, _ in cores}) < 2:
            raise InputError(f"The `level` column of {sheet.name} needs cores of two or more levels")
        try:
            search = search_patch_count(*zip(*cores, strict=True))
        except ValueError as shortage:
            raise InputError(str(shortage)) from shortage
        out.mkdir(parents=True, exist_ok=True)
        write_csv(pd.DataFrame(search.rows()), out / "patch_count.csv")
        plot_patch_count_search(search, out / "patch_count.png")
        self.say(f"The levels lie furthest apart at {search.best_count} patches.")
        self.say(f"Wrote patch_count.csv and patch_count.png to {out}")
        if problems:
            raise CommandError(f"{len(problems):,} of {len(items):,} cores were left out")
