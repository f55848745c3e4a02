"""The base class of every command, and the options that several share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError
from rich import progress as bars
from rich.console import Console

from atlas.errors import MarkerlensError
from atlas.files.local import describe_os_error
from atlas.files.sheets import SHEET_DEFAULTS
from atlas.models import Analysis, Batch, BatchItem
from atlas.models.ledger import OPEN_STATES
from atlas.storage.database import prepare_database
from atlas.work.progress import Progress
from imaging.errors import ImageError

LISTED_PROBLEMS = 50


class Command(BaseCommand):
    """Prints a failure that the user can act on as one line, and exits non-zero."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser("markerlens", subcommand, **kwargs)

    def uses_database(self, options: dict[str, Any]) -> bool:
        return True

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.uses_database(options):
                prepare_database()
            return super().execute(*args, **options)
        except (MarkerlensError, ImageError) as error:
            raise CommandError(error) from error
        except OSError as error:
            raise CommandError(describe_os_error(error)) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def say(self, text: str = "") -> None:
        self.stdout.write(text)
        self.stdout.flush()

    def list_problems(self, problems: Sequence[str]) -> None:
        for problem in problems[:LISTED_PROBLEMS]:
            self.stderr.write(problem)
        if len(problems) > LISTED_PROBLEMS:
            self.stderr.write(f"... and {len(problems) - LISTED_PROBLEMS:,} more")

    def fail_on(self, problems: Sequence[str], summary: str) -> None:
        """If there are problems, lists them and exits non-zero with their number and the summary."""
        self.list_problems(problems)
        if problems:
            raise CommandError(f"{len(problems):,} {summary}")

    def describe_batch(self, batch: Batch, items: Sequence[BatchItem]) -> None:
        """A line of counts, the batch's notes, and the reason for each item that failed or was skipped."""
        counts = ", ".join(f"{number:,} {outcome}" for outcome, number in batch.counts.items())
        only = items[0] if len(items) == 1 and items[0].row is None else None
        if only and only.outcome != BatchItem.Outcome.FAILED:
            self.say(f"{batch.name}: {only.outcome}" + (f" ({only.reason})" if only.reason else ""))
        else:
            self.say(f"{batch.name}: {counts}")
            refusals = (BatchItem.Outcome.FAILED, BatchItem.Outcome.SKIPPED)
            self.list_problems([_problem(batch, item) for item in items if item.outcome in refusals])
        for note in batch.notes:
            self.say(f"  {note}")

    def end_load(self, *, dry_run: bool) -> None:
        if dry_run:
            self.say("This was a dry run: nothing was stored.")
        elif waiting := Analysis.objects.filter(state__in=OPEN_STATES).count():
            self.say(f"{waiting:,} await analysis. Run `markerlens process`, unless a server is running.")

    @contextmanager
    def progress(self, activity: str) -> Iterator[Progress]:
        """A bar on a terminal. Elsewhere, a line for each tenth of a job that takes a while."""
        console = Console(stderr=True)
        columns = (bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
        label = bars.TextColumn("{task.description}", markup=False)
        with bars.Progress(
            *columns, label, console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(activity, total=1)
            printed_share, printed_at = 0.0, console.get_time()

            def report(share: float, message: str) -> None:
                nonlocal printed_share, printed_at
                bar.update(task, completed=share, description=message or activity)
                is_due = share >= printed_share + 0.1 and console.get_time() > printed_at + 5
                if is_due and not console.is_terminal:
                    printed_share, printed_at = share, console.get_time()
                    console.print(f"{share:4.0%} {message or activity}", markup=False, highlight=False)

            yield report


def _problem(batch: Batch, item: BatchItem) -> str:
    place = (batch.name, item.row and f"line {item.row}", item.name != batch.name and item.name)
    return f"  {', '.join(str(part) for part in place if part)}: {item.reason}"


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def add_sheet_defaults(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for a sheet or array map that lacks the column")
    for column in SHEET_DEFAULTS:
        group.add_argument(f"--{column}", default="", metavar="NAME", help=f"the {column} of every row")


def sheet_defaults(options: dict[str, Any]) -> dict[str, str]:
    return {column: options[column].strip() for column in SHEET_DEFAULTS}


def add_pair_options(parser: ArgumentParser) -> None:
    for option, meaning in (("normal", "normal tissue"), ("cell-type", "cell type of the normal tissue")):
        text = f"{meaning} to compare with; repeatable"
        parser.add_argument(f"--{option}", action="append", default=[], metavar="NAME", help=text)
