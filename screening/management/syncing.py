"""What the `sync` and `discover` commands share."""

from argparse import ArgumentParser
from dataclasses import replace
from typing import Any

from django.core.management.base import CommandError
from rich.filesize import decimal

from atlas.catalog.pairs import find_pair
from atlas.errors import InputError
from atlas.management import base
from atlas.sync.request import SyncOutcome, SyncRequest
from atlas.sync.service import plan_sync, run_sync
from screening.management import options
from screening.report.formats import counted
from screening.triage.ranking import TriageRow, why_unranked


class SyncingCommand(base.Command):
    failed = 0

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--release", default="", metavar="N", help="the Atlas release (default: the newest)")
        add("--dry-run", action="store_true", help="say how many images and bytes it would fetch")
        options.add_triage_options(parser)

    def request(self, genes: list[str], images: str, given: dict[str, Any]) -> SyncRequest:
        """Checked before anything is fetched. Its genes may still have to come from a triage."""
        request = SyncRequest(genes, given["cancer"], given["normal"], images, given["release"], tables=True)
        return replace(request.checked(), tables=False)

    def triage(self, request: SyncRequest, given: dict[str, Any]) -> list[TriageRow]:
        pair = find_pair(request.cancer, normals=request.normals, cell_types=given["cell_type"])
        rows = options.run_triage(pair, request.genes, given)
        self.list_problems(why_unranked(rows))
        if not any(row.rank for row in rows):
            raise InputError(
                "The triage ranks no gene. It reads the Atlas's tables: see `markerlens sync --tables`"
            )
        return rows

    def sync(self, request: SyncRequest, *, dry_run: bool) -> SyncOutcome:
        """Runs the sync or its dry run, and prints the outcome."""
        with self.progress("Contacting the Atlas") as progress:
            outcome = (plan_sync if dry_run else run_sync)(request, progress=progress)
        self.list_problems(outcome.problems)
        self.failed += len(outcome.problems)
        self.say("\n".join([_summary(request, outcome, dry_run), *outcome.notes]))
        return outcome

    def sync_tables(self, request: SyncRequest, *, dry_run: bool = False) -> None:
        self.sync(replace(request, genes=(), tables=True), dry_run=dry_run)

    def exit_if_failed(self) -> None:
        if self.failed:
            raise CommandError(
                f"{self.failed:,} failed, for the reasons above. Running it again retries them"
            )


def _summary(request: SyncRequest, outcome: SyncOutcome, dry_run: bool) -> str:
    images = outcome.cores + outcome.fields
    parts = [counted(outcome.tables, "table")] if request.tables else []
    if request.genes:
        kinds = f" ({counted(outcome.cores, 'core')}, {counted(outcome.fields, 'field')})" if images else ""
        parts.append(f"{counted(images, 'image')}{kinds} of {counted(outcome.genes, 'gene')}")
    size = f", {'about ' if dry_run else ''}{decimal(outcome.bytes)}" if outcome.bytes else ""
    stored = f" Already stored: {counted(outcome.already_stored, 'image')}." if outcome.already_stored else ""
    if not (request.genes or outcome.tables or outcome.problems):
        return "The tables are up to date."
    return f"{'Would fetch' if dry_run else 'Fetched'} {' and '.join(parts)}{size}.{stored}"
