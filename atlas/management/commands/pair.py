from argparse import ArgumentParser
from typing import Any

from atlas.catalog.pairs import all_pairs, find_pair, reset_pair, save_pair
from atlas.errors import InputError
from atlas.management import base


class Command(base.Command):
    help = "Shows or sets the normal tissues and cell types that a cancer is compared with."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cancer", nargs="?", help="default: list them all")
        base.add_pair_options(parser)
        parser.add_argument("--reset", action="store_true", help="go back to the default")

    def handle(
        self, *, cancer: str | None, normal: list[str], cell_type: list[str], reset: bool, **_: Any
    ) -> None:
        if cancer is None:
            if normal or cell_type or reset:
                raise InputError("Name the cancer whose pair is to change")
            pairs = all_pairs()
        elif reset:
            pairs = [reset_pair(cancer)]
        elif normal or cell_type:
            pairs = [save_pair(cancer, normals=normal, cell_types=cell_type)]
        else:
            pairs = [find_pair(cancer)]
        for pair in pairs:
            self.say(pair.cancer + ("" if pair.is_default else " (your choice)"))
            for tissue, cell_types in pair.normals.items():
                self.say(f"  {tissue}: {', '.join(cell_types) or 'every cell type'}")
