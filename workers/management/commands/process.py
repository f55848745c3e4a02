from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from atlas.analysis.queue import retry_analyses
from atlas.management import base
from atlas.models import State
from atlas.training.activation import catch_up
from workers.supervisor import process_pending


class Command(base.Command):
    help = "Runs the pending analyses, and returns when they are done."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--jobs", type=base.count, metavar="N", help="processes to use (default: one per core)")
        add("--retry-failed", action="store_true", help="try the failed images again")

    def handle(self, *, jobs: int | None, retry_failed: bool, **_: Any) -> None:
        if retry_failed:
            retry_analyses()
        with self.progress("Analysing") as progress:
            catch_up(progress=progress)
            done = process_pending(jobs=jobs, progress=progress)
        self.list_problems(done.problems)
        counts = ", ".join(f"{number:,} {state}" for state, number in done.states.most_common())
        self.say(f"Analysed: {counts}" if counts else "Nothing awaits analysis.")
        if failed := done.states[State.FAILED]:
            raise CommandError(f"{failed:,} failed, for the reasons above")
