from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from atlas.catalog.gene_lists import expand_genes
from atlas.errors import InputError
from atlas.files.local import protect_inputs
from atlas.management import base
from screening.files import screen
from screening.management import options
from screening.report.outputs import OUTPUT_FILES
from screening.runs.files import export_run
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen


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
        chosen = {name: given[name] for name in ("cancer", "cohort", "subtype", "triaged_genes")}
        parameters = options.screen_parameters(given)
        if scores:
            result = screen(
                scores, out=out, normal=given["normal"], genes=given["genes"], **chosen, **asdict(parameters)
            )
            self.say(options.describe_screen(result.counts, result.left_out, result.notes, out))
            self.fail_on(result.problems, "rows could not be read; the rest were screened")
            return
        protect_inputs(given["genes"], out, OUTPUT_FILES)
        genes = expand_genes(given["genes"])
        question = build_screen(**chosen, normals=given["normal"], genes=genes, parameters=parameters)
        out.mkdir(parents=True, exist_ok=True)
        with self.progress("Screening") as progress:
            run = run_screen(save_once(question), progress=progress)
        assert run is not None
        export_run(run, out)
        self.say(f"Run {run.pk}: {run.screen}")
        self.say(options.describe_screen(run.calls, run.left_out, run.notes, out))
