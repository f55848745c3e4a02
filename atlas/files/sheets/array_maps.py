"""Maps of a tissue microarray, whose cores are files named by grid position."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import IO

import pandas as pd

from atlas.errors import InputError
from atlas.files.sheets.sources import FileSource, as_path
from atlas.files.tables.rows import HeaderNotFoundError, fold_title, numbered_rows
from atlas.files.tables.values import parse_condition
from imaging.io import strip_ending

EMPTY_SPOTS = {"", "-", "–", "x", "na", "n/a", "empty", "blank", "missing"}
_POSITION = re.compile(
    r"(?:^|[^a-z0-9])(?:([a-z]{1,2})[-_. ]?(\d+)|(\d+)[-_. ]?([a-z]{1,2})|(\d+)[-_. ](\d+))$"
)

type Position = tuple[str, int]


def parse_position(text: str) -> Position | None:
    """The position that ends a name. A-1, a01 and 1-A are one position; 1-2 and 2-1 are two."""
    match = _POSITION.search(text.casefold())
    if match is None:
        return None
    if match[5]:
        return str(int(match[5])), int(match[6])
    return match[1] or match[4], int(match[2] or match[3])


def read_grid(stream: IO[bytes], *, name: str, header_has: tuple[str, str]) -> pd.DataFrame:
    """Turns a map drawn as the array's grid into a row per position. A spot reads like "P07 tumour"."""
    rows = numbered_rows(stream, name=name, header_has=header_has)
    _, header = next(rows)
    if tuple(map(fold_title, header[1:3])) != header_has:
        raise HeaderNotFoundError(f"{name} is not the map of an array")
    spots = [
        (line, f"{cells[0].strip()}-{column.strip()}", *_patient_and_condition(spot.strip()))
        for line, cells in rows
        for column, spot in zip(header[1:], cells[1:], strict=False)
        if spot.strip().casefold() not in EMPTY_SPOTS
    ]
    return pd.DataFrame(spots, columns=["line", "position", "patient", "condition"]).set_index("line")


def _patient_and_condition(spot: str) -> tuple[str, str]:
    for gap in re.finditer(r"[\s_,;:/(-]+", spot):
        if condition := parse_condition(spot[gap.end() :].rstrip(")")):
            return spot[: gap.start()], condition
    return spot, ""


class CoreFinder:
    """Finds the file at a position. A `slide` is a folder, or the start of its files' names."""

    def __init__(self, source: FileSource) -> None:
        self.source = source
        self._slides: dict[str, dict[Position | None, list[PurePosixPath]]] = {}

    def find(self, position: str, *, slide: str) -> PurePosixPath:
        spot = parse_position(position)
        if spot is None:
            raise InputError(f"{position!r} is not a grid position such as A-1")
        matches = self._cores_of(slide).get(spot, [])
        if not matches:
            raise InputError(
                f"no image is named after position {position}" + (f" of slide {slide}" if slide else "")
            )
        if len(matches) > 1:
            names = ", ".join(path.name for path in matches[:3])
            raise InputError(f"position {position} could be {names}: say which in a `slide` column")
        return matches[0]

    def _cores_of(self, slide: str) -> dict[Position | None, list[PurePosixPath]]:
        if slide not in self._slides:
            folder = as_path(slide)
            paths = [folder / name for name in self.source.image_names(folder)]
            if not paths:
                prefix = re.compile(re.escape(folder.name) + r"[^a-z0-9]", re.IGNORECASE)
                names = filter(prefix.match, self.source.image_names(folder.parent))
                paths = [folder.parent / name for name in names]
            cores = self._slides[slide] = defaultdict(list)
            for path in paths:
                cores[parse_position(strip_ending(path.name))].append(path)
        return self._slides[slide]
