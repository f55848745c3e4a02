from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from atlas.management import base
from atlas.storage.backups import restore


class Command(base.Command):
    help = "Fills an empty installation from a backup. From an embedded home, this moves it to PostgreSQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "folder", type=Path, metavar="DIR", help="a backup, or an embedded MARKERLENS_HOME"
        )

    def handle(self, *, folder: Path, **_: Any) -> None:
        with self.progress("Restoring") as progress:
            problems = restore(folder, progress=progress)
        self.fail_on(problems, "files could not be restored; all else was")
        self.say(f"Restored from {folder}")
