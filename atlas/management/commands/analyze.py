from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from atlas.errors import InputError
from atlas.files.analyze.inputs import find_items
from atlas.files.analyze.items import Options
from atlas.files.analyze.run import KINDS, WRITTEN, analyze_items
from atlas.files.overwriting import protect_inputs
from atlas.files.sheets.sheet import parse_pixel_size
from atlas.management import base
from imaging.fluorescence.channels import parse_channel_order
from imaging.options import METHODS


class Command(base.Command):
    help = "Segments and classifies fluorescence fields, or scores tissue cores. Nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("kind", choices=KINDS, help="what the images are")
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
            "--patch-features",
            action="store_true",
            help="tissue: add the colour features averaged over patches",
        )
        base.add_sheet_defaults(parser)

    def uses_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *, kind: str, paths: list[Path], out: Path, **given: Any) -> None:
        parse_channel_order(given["channels"])
        if given["masks"] and not given["masks"].is_dir():
            raise InputError(f"{given['masks']} is not a folder")
        plain = {
            name: given[name]
            for name in ("method", "channels", "features", "patch_features", "overlays", "masks")
        }
        options = Options(
            out=out, models=tuple(given["model"]), pixel_size=parse_pixel_size(given["pixel_size"]), **plain
        )
        items = find_items(
            paths, kind=kind, out=out, defaults=base.sheet_defaults(given), masks=options.masks
        )
        protect_inputs([*paths, options.masks, *(item.mask for item in items)], out, WRITTEN[kind])
        with self.progress("Analysing") as progress:
            summary = analyze_items(items, kind=kind, options=options, jobs=given["jobs"], progress=progress)
        self.list_problems(summary.problems)
        counts = ", ".join(f"{number:,} {status}" for status, number in summary.statuses.most_common())
        self.say(f"{counts}. Wrote {', '.join(summary.tables)} to {out}")
        unwritten = (name for name in WRITTEN[kind] if name not in summary.tables)
        if earlier := [name for name in unwritten if (out / name).is_file()]:
            self.say(f"Left from an earlier run, and not of these results: {', '.join(earlier)}")
        if failed := summary.statuses["failed"]:
            raise CommandError(f"{failed:,} of {len(items):,} failed: see the reason column of {kind}.csv")
