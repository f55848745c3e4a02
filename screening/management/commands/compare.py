from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import pandas as pd

from atlas.errors import InputError
from atlas.files.tables.writing import write_csv
from atlas.management import base
from screening.models import ScreenRun
from screening.runs.comparison import changed_calls, with_causes

COLUMNS = ["gene", "name", "change", "before", "after", "causes"]


class Command(base.Command):
    help = "Says which calls differ between two runs, and why."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("before", nargs="?", type=int, help="a run's number (default: the last but one)")
        parser.add_argument("after", nargs="?", type=int, help="default: the last run")
        parser.add_argument("--out", type=Path, metavar="DIR", help="also write changes.csv there")

    def handle(self, *, before: int | None, after: int | None, out: Path | None, **_: Any) -> None:
        runs = ScreenRun.objects.finished().order_by("pk")
        later = runs.filter(pk=after).last() if after else runs.last()
        earlier = runs.filter(pk=before).last() if before else later and runs.filter(pk__lt=later.pk).last()
        if earlier is None or later is None:
            known = ", ".join(map(str, runs.values_list("pk", flat=True))) or "none"
            raise InputError(f"Two existing runs are needed. Runs so far: {known}")
        changes = with_causes(changed_calls(earlier, later), earlier, later)
        self.say(f"Calls that differ from {earlier} to {later}: {len(changes):,}")
        if earlier.scorer_in_words != later.scorer_in_words:
            self.say(f"The scores went from the {earlier.scorer_in_words} to the {later.scorer_in_words}.")
        for change in changes:
            calls = f"{change.before or 'absent'} → {change.after or 'absent'}"
            self.say(f"  {change.kind:<8}{change.name}: {calls} ({', '.join(change.causes)})")
        if out:
            out.mkdir(parents=True, exist_ok=True)
            rows = [
                (row.gene, row.name, row.kind, row.before, row.after, ";".join(row.causes)) for row in changes
            ]
            write_csv(pd.DataFrame(rows, columns=COLUMNS), out / "changes.csv")
