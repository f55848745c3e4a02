from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from atlas.catalog.vocabulary import parse_release
from atlas.ingest.batches import Outcome
from atlas.ingest.files import ingest_paths
from atlas.management import base


class Command(base.Command):
    help = "Loads Atlas XML or tables, or a sample sheet with its images. Loading a thing twice adds nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files, or folders of them")
        parser.add_argument("--dry-run", action="store_true", help="check everything, and store nothing")
        parser.add_argument("--release", default="", metavar="N", help="the Atlas release of these files")
        base.add_sheet_defaults(parser)

    def handle(self, *, paths: list[Path], dry_run: bool, release: str, **options: Any) -> None:
        failed = 0
        with self.progress("Loading") as progress:
            for writer in ingest_paths(
                paths,
                release=release and parse_release(release),
                dry_run=dry_run,
                defaults=base.sheet_defaults(options),
                progress=progress,
            ):
                self.describe_batch(writer.batch, writer.items)
                failed += writer.counts[Outcome.FAILED]
        self.end_load(dry_run=dry_run)
        if failed:
            raise CommandError(f"{failed:,} failed, for the reasons above")
