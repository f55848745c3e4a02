from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from atlas.catalog.gene_lists import expand_genes
from atlas.errors import MarkerlensError
from atlas.files.local import protect_inputs
from atlas.management import base
from atlas.models import Cohort, State
from atlas.training.activation import catch_up
from screening.management import options
from screening.management.syncing import SyncingCommand
from screening.report.outputs import OUTPUT_FILES
from screening.runs.files import export_run
from screening.runs.screens import build_screen, save_once
from screening.runs.service import current_run
from screening.triage.ranking import TRIAGE_FILES, top_genes, write_triage
from workers.supervisor import process_pending


class Command(SyncingCommand):
    help = (
        "From nothing to a report: fetches the Atlas's tables, ranks its proteins, fetches the cores of the "
        "leading ones, analyses and screens them. If run again, it resumes where it stopped. "
        "A dry run loads the tables, and stops before the images."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        options.add_shortlist_options(parser, top_help="genes to screen")
        add("--with-fields", action="store_true", help="fetch their fluorescence fields too")
        add("--jobs", type=base.count, metavar="N", help="processes to use (default: one per core)")
        super().add_arguments(parser)
        options.add_screen_parameters(parser)

    def handle(self, *, out: Path, top: int, genes: list[str], dry_run: bool, **given: Any) -> None:
        protect_inputs(genes, out, TRIAGE_FILES + OUTPUT_FILES)
        request = self.request(expand_genes(genes), "all" if given["with_fields"] else "tissue", given)
        parameters = options.screen_parameters(given)
        out.mkdir(parents=True, exist_ok=True)

        self.say("1/5 Fetching the Atlas's tables")
        self.sync_tables(request)

        self.say(f"2/5 Ranking proteins by their labels in {request.cancer}")
        rows = self.triage(request, given)
        write_triage(rows, out, top=top)
        leaders = top_genes(rows, top)
        self.say(f"The first {len(leaders):,}: {', '.join(row.name for row in leaders)}")

        self.say("3/5 Fetching their images")
        request = replace(request, genes=[row.gene for row in leaders])
        outcome = self.sync(request, dry_run=dry_run)
        if dry_run:
            self.say(f"This was a dry run, so it ends here. The ranking is in {out / 'triage.csv'}")
            self.exit_if_failed()
            return
        if not outcome.cores + outcome.already_stored:
            raise MarkerlensError("No core of these genes could be fetched, so there is nothing to screen")

        self.say("4/5 Analysing")
        with self.progress("Analysing") as progress:
            catch_up(progress=progress)
            done = process_pending(jobs=given["jobs"], progress=progress)
        self.list_problems(done.problems)
        self.failed += done.states[State.FAILED]

        self.say("5/5 Screening cancer against normal")
        screen = build_screen(
            cancer=request.cancer,
            cohort=Cohort.ATLAS_NAME,
            normals=request.normals,
            genes=request.genes,
            parameters=parameters,
            name=f"The top {len(leaders):,} of the triage of {request.cancer}",
        )
        with self.progress("Screening") as progress:
            run = current_run(save_once(screen), progress=progress)
        export_run(run, out)
        self.say(options.describe_screen(run.calls, run.left_out, run.notes, out))
        self.exit_if_failed()
