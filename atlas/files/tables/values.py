"""Interprets the text of one cell: a number, a condition, a name, or a gene that became a date."""

import math
import re
import unicodedata
from typing import Any

from atlas.errors import InputError

MIN_PIXEL_SIZE, MAX_PIXEL_SIZE = 0.01, 20.0

DATE_GENE_MESSAGE = (
    "the gene '{gene}' looks like a date: a spreadsheet has probably converted a symbol such as SEPT2 or "
    "MARCH1. Format the column as text and type the symbol again, or use the Ensembl id"
)

ABSENT_SPELLINGS = frozenset(
    {"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "none", "-", "--", "–", "—", ".", "\\n"}
)

_CONDITION_SPELLINGS = {
    "normal": "normal|healthy|control|adjacent normal|normal adjacent|non tumour|non tumor|n",
    "cancer": "cancer|cancerous|tumour|tumor|primary tumour|primary tumor|malignant|carcinoma|t",
}
_CONDITIONS = {word: name for name, words in _CONDITION_SPELLINGS.items() for word in words.split("|")}

# English month names, and the usual European forms of those that genes are named like.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|f[eé]vr?|mar(?:ch|s)?|mrz|mär|mrt|maa|apr(?:il)?|avr|abr|may|june?|july?"
    r"|aug(?:ust)?|ago|sep(?:t|tember)?|set|oct(?:ober)?|okt|ott|out|nov(?:ember)?|d[eé]c(?:ember)?|dez|dic)\.?"
)
_TIME = r"(?:[ T]\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]m)?)?"
_DATE = re.compile(
    rf"\d{{1,2}}[-/. ]+{_MONTH}(?:[-/. ]+\d{{2,4}})?"
    rf"|{_MONTH}[-/ ]\d{{1,4}}(?:, \d{{4}})?"
    rf"|(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?[/.]\d\d?[/.]\d\d){_TIME}",
    re.IGNORECASE,
)
# Text that already starts with apostrophes gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")


def looks_like_date(text: str) -> bool:
    """Whether a gene cell reads like `2-Sep`, `Mar-01` or `2024-09-02`. SEPT2 and 14-3-3 do not."""
    return _DATE.fullmatch(text.strip()) is not None


def parse_condition(text: str) -> str | None:
    """`normal` or `cancer`, or None for any other word."""
    words = re.sub(r"[\s_.-]+", " ", unicodedata.normalize("NFKC", text).casefold())
    return _CONDITIONS.get(words.strip().removesuffix(" tissue"))


def parse_number(text: str) -> float:
    """NaN for an absent value, and infinity for text that is no finite number.

    A comma is a decimal mark, since no quantity here reaches the thousands.
    """
    if not text:
        return math.nan
    if "_" in text:  # Python would read 1_0 as ten.
        return math.inf
    try:
        return float(text.replace(",", ".").replace("．", "."))
    except ValueError:
        if text.strip().casefold() in ABSENT_SPELLINGS:
            return math.nan
        if text.startswith("−"):
            return -parse_number(text[1:])
        if text.endswith("%"):
            return parse_number(text[:-1].strip()) / 100
        return math.inf


def parse_pixel_size(text: str) -> float | None:
    """Microns, from a sheet's cell or an option."""
    size = parse_number(text.removesuffix("µm").removesuffix("um").strip())
    if math.isnan(size):
        return None
    if not MIN_PIXEL_SIZE <= size <= MAX_PIXEL_SIZE:
        limits = f"from {MIN_PIXEL_SIZE:g} to {MAX_PIXEL_SIZE:g}"
        raise InputError(f"the pixel size {text!r} is not a number of microns {limits}")
    return size


def fold(text: str) -> str:
    """The form in which names are compared: lower case, with single spaces."""
    return " ".join(text.casefold().split())


def cell_line_key(name: str) -> str:
    """The Atlas has written one cell line as U-2 OS and as U2OS."""
    return re.sub(r"[\s_-]", "", name.casefold())


def safe_cell(value: Any) -> Any:
    """The value to write to a CSV cell. Numbers, also those held as text, stay as they are."""
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def original_text(cell: str) -> str:
    """Undoes `safe_cell`."""
    return cell[1:].strip() if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
