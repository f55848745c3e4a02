from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from atlas.management import base
from atlas.storage.backups import back_up


class Command(base.Command):
    help = "Copies the database and the stored files into a folder. Run again, it adds only the new files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR", help="an empty folder, or an earlier backup")

    def handle(self, *, folder: Path, **_: Any) -> None:
        with self.progress("Backing up") as progress:
            problems = back_up(folder, progress=progress)
        self.fail_on(problems, "stored files could not be copied; all else is in the backup")
        self.say(f"Backed up to {folder}")
