from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from atlas.files.analyze.run import analyze_fields, analyze_tissue
from atlas.files.processes import reuse_freed_memory
from atlas.management import base
from imaging.errors import METHODS
from imaging.tissue.options import AUTO, DEFAULT_THRESHOLDS, TARGETS

SHARED_OPTIONS = ("out", "jobs", "pixel_size", "method", "model", "features", "overlays", "masks")
TISSUE_OPTIONS = ("compartment", "target", "thresholds", "cells", "patch_features")


class Command(base.Command):
    help = "Segments and classifies fluorescence fields, or scores tissue cores. Nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("kind", choices=("fields", "tissue"), help="what the images are")
        add("paths", nargs="+", type=Path, metavar="PATH", help="images, folders or sample sheets")
        add("--out", required=True, type=Path, metavar="DIR", help="where the tables and masks go")
        add("--jobs", type=base.count, metavar="N", help="processes to use (default: one per core)")
        add("--pixel-size", default="", metavar="MICRONS", help="default: from the metadata, else estimated")
        add("--method", choices=METHODS, default="default", help="paper: as published")
        add(
            "--model",
            action="append",
            default=[],
            type=Path,
            metavar="FILE",
            help="an exported classifier; for tissue, one for level and one for location may be given",
        )
        add("--features", action="store_true", help="also write features.csv")
        add("--overlays", action="store_true", help="also draw what was found on each image")
        add(
            "--masks",
            "--regions",
            type=Path,
            metavar="DIR",
            help="your own cell labels or regions, named as the images",
        )
        add("--channels", default="", metavar="ORDER", help="fields: such as nucleus,protein,microtubules,er")
        add(
            "--compartment",
            default=AUTO,
            metavar="PART",
            help="tissue: nucleus, cytoplasm, membrane or whole_cell (default: auto, one for each antibody)",
        )
        add(
            "--target",
            metavar="CELLS",
            help=f"tissue: the cells to count: {', '.join(TARGETS)} (default: by the tissue)",
        )
        add(
            "--thresholds",
            metavar="WEAK,MODERATE,STRONG",
            help=f"tissue: in optical density of DAB (default: {','.join(map(str, DEFAULT_THRESHOLDS))})",
        )
        add("--cells", action="store_true", help="tissue: also write cells.csv, and GeoJSON for QuPath")
        add(
            "--patch-features",
            action="store_true",
            help="tissue: add the colour features averaged over patches",
        )
        base.add_sheet_defaults(parser)

    def uses_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *, kind: str, paths: list[Path], **given: Any) -> None:
        if kind == "fields" and (given["compartment"] != AUTO or given["target"] or given["thresholds"]):
            raise CommandError("--compartment, --target and --thresholds are for tissue, not fields")
        reuse_freed_memory()
        options: dict[str, Any] = {name: given[name] for name in SHARED_OPTIONS} | base.sheet_defaults(given)
        with self.progress("Analysing") as progress:
            options["progress"] = progress
            result = (
                analyze_fields(paths, channels=given["channels"], **options)
                if kind == "fields"
                else analyze_tissue(paths, **{name: given[name] for name in TISSUE_OPTIONS}, **options)
            )
        self.list_problems(result.problems)
        counts = ", ".join(f"{number:,} {status}" for status, number in result.counts.items())
        self.say(f"{counts}. Wrote {', '.join(result.table_names)} to {given['out']}")
        unwritten = (name for name in result.output_names if name not in result.table_names)
        if earlier := [name for name in unwritten if (given["out"] / name).is_file()]:
            self.say(f"Left from an earlier run, and not of these results: {', '.join(earlier)}")
        if failed := result.counts.get("failed"):
            raise CommandError(f"{failed:,} of {len(result):,} failed: see the reason column of {kind}.csv")
