import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from atlas.errors import InputError
from atlas.files.uploads import client
from atlas.files.uploads.client import Server, pack
from atlas.management import base
from atlas.models import Batch, BatchItem


class Command(base.Command):
    help = (
        "Sends a sample sheet with its images to a Markerlens server. Files that the server already has "
        "are skipped, so running it again resumes an upload, and never duplicates one."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("paths", nargs="+", type=Path, metavar="PATH", help="a sheet; or folders and ZIPs with one sheet")
        add("--url", default="", help="the server's address; default: $MARKERLENS_URL")
        add("--token", default="", help="a curator's token; default: $MARKERLENS_TOKEN")
        add("--dry-run", action="store_true", help="check the sheet, and send no pixels")
        add("--no-wait", action="store_true", help="return once the files are sent")
        add(
            "--root",
            type=Path,
            metavar="DIR",
            help="send nothing from outside it; default: the sheet's folder",
        )
        base.add_sheet_defaults(parser)

    def uses_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *, paths: list[Path], root: Path | None, dry_run: bool, **options: Any) -> None:
        server = Server(_setting(options, "url"), _setting(options, "token"))
        manifest = pack(paths, root=root, defaults=base.sheet_defaults(options))
        checked = client.check(server, manifest)
        failed = [row for row in checked["rows"] if row["outcome"] == BatchItem.Outcome.FAILED]
        if dry_run or "valid" not in checked["counts"]:
            self._describe(
                manifest.sheet.name, checked, failed, "No pixels were sent, and nothing was stored."
            )
            return
        with self.progress("Sending") as progress:
            receipt = client.send(server, manifest, progress=progress)
        self.say(f"Sent {receipt.sent:,} files; the server already had {receipt.known:,}.")
        if options["no_wait"]:
            ending = f"The server is loading them: {receipt.batch['url']}"
            self._describe(manifest.sheet.name, checked, failed, ending)
            self.fail_on(receipt.problems, "could not be sent")
            return
        self.list_problems(receipt.problems)
        with self.progress("Loading") as progress:
            batch = client.await_batch(server, receipt.batch, progress=progress)
        waiting = batch["analyses"]["pending"] + batch["analyses"]["running"]
        self._describe(batch["name"], batch, batch["problems"], f"{waiting:,} await analysis: {batch['url']}")

    def _describe(self, name: str, answer: dict[str, Any], failed: list[dict[str, Any]], ending: str) -> None:
        items = [
            BatchItem(**{key: row[key] for key in ("row", "name", "outcome", "reason")}) for row in failed
        ]
        self.describe_batch(Batch(name=name, counts=answer["counts"], notes=answer["notes"]), items)
        self.say(ending)
        if count := answer["counts"].get(BatchItem.Outcome.FAILED):
            raise CommandError(f"{count:,} failed, for the reasons above")


def _setting(options: dict[str, Any], name: str) -> str:
    variable = f"MARKERLENS_{name.upper()}"
    if value := (options[name] or os.environ.get(variable, "")).strip():
        return value
    raise InputError(f"Give --{name}, or set {variable}")
