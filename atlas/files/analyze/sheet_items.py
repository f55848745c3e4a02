"""The fields or cores that a sheet names, each with its place on disk."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

from atlas.errors import InputError
from atlas.files.analyze.items import Item
from atlas.files.sheets.sheet import read_sheet
from atlas.files.sheets.sources import FolderSource


def sheet_items(path: Path, kind: str, defaults: Mapping[str, str]) -> Iterator[tuple[PurePath, Item]]:
    with path.open("rb") as stream:
        sheet = read_sheet(stream, name=path.name).with_defaults(defaults)
    if sheet.kind != kind:
        raise InputError(f"{path.name} is a sheet of {sheet.kind}: use `analyze {sheet.kind}`")
    folder = path.parent.resolve()
    for row in sheet.rows(FolderSource(folder)):
        item = Item(
            name=row.name,
            files=tuple(folder / file for file in row.files),
            pixel_size=row.pixel_size,
            channels=row.cells.get("channels", ""),
            mask=folder / row.mask if row.mask else None,
            sheet=row.cells,
            problem=row.problem and f"{path.name}, line {row.line}: {row.problem}",
        )
        yield ((folder / row.name).resolve() if row.files else folder), item
