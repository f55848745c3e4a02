"""The leading apostrophe that keeps a spreadsheet from running text as a formula."""

import re
from typing import Any

# Text that already starts with apostrophes gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")


def safe_cell(value: Any) -> Any:
    """The value to write to a CSV cell. Numbers, also those held as text, stay as they are."""
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def original_text(cell: str) -> str:
    """Undoes `safe_cell`."""
    return cell[1:].strip() if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
