from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils import timezone

from atlas.catalog.gene_lists import expand_genes
from atlas.errors import InputError
from atlas.files.overwriting import protect_inputs
from atlas.management import base
from screening.management import options
from screening.report.context import ReportContext
from screening.report.outputs import OUTPUT_FILES, write_outputs
from screening.report.page import all_left_out
from screening.runs.questions import build_screen, save_once
from screening.runs.service import run_screen
from screening.runs.storing import export_run
from screening.scores.reading import read_scores
from screening.scores.selection import note_absent_genes, select_scores
from screening.statistics import screen_scores

REPORTED_PROBLEMS = 10


class Command(base.Command):
    help = (
        "Tests normal against cancer per protein, on stored cores or a table of scores, and writes a report."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--cancer", default="", metavar="NAME", help="needed when several have cores")
        add(
            "--scores",
            type=Path,
            metavar="FILE",
            help="screen this table of per-image scores, and store nothing",
        )
        options.add_output_folder(parser)
        add("--cohort", default="", metavar="NAME", help="needed when several have cores")
        add("--genes", nargs="+", default=[], metavar="GENE", help="only these genes, or those in a file")
        add(
            "--normal",
            action="append",
            default=[],
            metavar="NAME",
            help="normal tissue to compare with; repeatable",
        )
        add("--subtype", default="", metavar="TEXT", help="only cancer cores whose histology holds this")
        add(
            "--triaged-genes",
            type=int,
            metavar="N",
            help="correct over this many genes (default for the Atlas's cores: all that a triage has ranked)",
        )
        options.add_screen_parameters(parser)

    def uses_database(self, given: dict[str, Any]) -> bool:
        return given["scores"] is None

    def handle(self, *, scores: Path | None, out: Path, **given: Any) -> None:
        if (given["triaged_genes"] or 0) < 0:
            raise InputError("--triaged-genes cannot be negative")
        protect_inputs([scores, *given["genes"]], out, OUTPUT_FILES)
        asked = {name: given[name] for name in ("cancer", "cohort", "subtype")}
        asked |= {"normals": given["normal"], "genes": expand_genes(given["genes"])}
        if scores:
            self.screen_file(scores, out, asked, given)
            return
        screen = build_screen(
            **asked, parameters=options.screen_parameters(given), triaged_genes=given["triaged_genes"]
        )
        out.mkdir(parents=True, exist_ok=True)
        with self.progress("Screening") as progress:
            run = run_screen(save_once(screen), progress=progress)
        assert run is not None
        export_run(run, out)
        self.say(f"Run {run.pk}: {run.screen}")
        self.say(options.describe_screen(run.calls, run.left_out, run.notes, out))

    def screen_file(self, path: Path, out: Path, asked: dict[str, Any], given: dict[str, Any]) -> None:
        parameters = options.screen_parameters(given)
        with path.open("rb") as stream:
            table = read_scores(stream, name=path.name)
        scores, left_out = select_scores(table.scores, **asked)
        if table.problems:
            left_out["rows that could not be read"] = len(table.problems)
        notes = [*note_absent_genes(scores, asked["genes"]), *table.notes]
        outcome = screen_scores(scores, parameters, triaged_genes=given["triaged_genes"] or 0)
        context = ReportContext(
            title=f"{asked['cancer'].capitalize() or 'Cancer'} against normal tissue",
            source=path.name,
            parameters=parameters,
            created=timezone.now(),
            left_out=left_out,
            notes=(*notes, *table.problems[:REPORTED_PROBLEMS]),
        )
        write_outputs(outcome, scores, context, out)
        calls = outcome.results["call"].value_counts().to_dict()
        self.say(options.describe_screen(calls, all_left_out(outcome, context), notes, out))
        self.fail_on(table.problems, "rows could not be read; the rest were screened")
