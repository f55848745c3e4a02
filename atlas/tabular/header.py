"""Finding a table's header among its first rows."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from atlas.errors import InputError

HEADER_SEARCH_ROWS = 100


class HeaderNotFoundError(InputError):
    """No row holds the columns that were asked for."""


def fold_title(title: str) -> str:
    """A column's name: lower case, with `_` for spaces and hyphens."""
    visible = "".join(letter for letter in title if unicodedata.category(letter) != "Cf")
    return re.sub(r"[\s_-]+", "_", visible.strip(" \t\r\n\xa0#").casefold())


def is_header(cells: Sequence[str], header_has: Collection[str]) -> bool:
    names = {fold_title(cell) for cell in cells} - {""}
    return bool(names) and names.issuperset(header_has)


def no_header_error(rows: Iterable[Sequence[str]], *, name: str, header_has: Collection[str]) -> InputError:
    """Says what the row that is most like a header lacks."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        return InputError(f"{name} is empty")
    nearest = max(filled, key=lambda row: (len(set(map(fold_title, row)) & set(header_has)), len(row)))
    missing = [column for column in header_has if column not in map(fold_title, nearest)]
    found = ", ".join(repr(cell[:40]) for cell in nearest[:20])
    plural = "s" if len(missing) > 1 else ""
    return HeaderNotFoundError(
        f"{name} lacks the column{plural} {', '.join(missing)}. Its header reads: {found}"
    )
