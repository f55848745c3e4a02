from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from atlas.management import base
from atlas.models import Blob
from atlas.storage.backups import verify_files


class Command(base.Command):
    help = "Checks every stored file against its hash."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--repair-from", type=Path, metavar="DIR", help="replace bad files from this backup"
        )

    def handle(self, *, repair_from: Path | None, **_: Any) -> None:
        with self.progress("Checking files") as progress:
            problems, repaired = verify_files(repair_from=repair_from, progress=progress)
        if repaired:
            self.say(f"Repaired: {repaired:,}")
        self.fail_on(problems, "files are missing or damaged")
        self.say(f"All {Blob.objects.count():,} files match their hashes.")
