"""Reads how a core is to be scored: its compartment, target and thresholds as typed, and its file's name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from atlas.errors import InputError
from atlas.files.tables.values import ABSENT_SPELLINGS, fold, parse_number
from imaging.errors import ImageError
from imaging.tissue.options import ScoringOptions, Thresholds

# Each value, and its other spellings.
_SPELLINGS = {
    "compartment": {
        "auto": "automatic",
        "nucleus": "nuclear|nuclei|nuc|nucleoplasm",
        "cytoplasm": "cytoplasmic|cytoplasmatic|cytosol|cytosolic|cyto",
        "membrane": "membranous|membraneous|membranes|cell membrane|plasma membrane",
        "whole_cell": "whole cell|cell",
    },
    "target": {
        "epithelium": "epithelial|epithelia|tumour|tumor|cancer|carcinoma|glandular|glands",
        "stroma": "stromal|muscle|fibroblast|fibroblasts",
        "immune": "lymphocyte|lymphocytes|leukocytes|leucocytes|inflammatory|til|tils",
        "lymphoid": "lymphoma",
        "all": "any|every|everything",
    },
}
_ATLAS_NAME = re.compile(r"\d+_[AB]_\d{1,2}_\d{1,2}(_medium|_thumb)?(\.[a-zA-Z]+)?")


def is_atlas_name(name: str) -> bool:
    """Whether a file is named as the Human Protein Atlas names its cores, such as 11813_A_7_3.jpg."""
    return _ATLAS_NAME.fullmatch(name) is not None


def parse_scoring(cells: Mapping[str, str]) -> dict[str, str]:
    """The `compartment` and `target` that `cells` give, if any, as ScoringOptions takes them."""
    chosen = {}
    for column, spellings in _SPELLINGS.items():
        if fold(text := cells.get(column, "")) in ABSENT_SPELLINGS:
            continue
        words = fold(re.sub(r"[_.-]", " ", unicodedata.normalize("NFKC", text)))
        said = {words, re.sub(r" (cells?|tissue|stain(ing)?)$", "", words)}
        known = [value for value, others in spellings.items() if said & {value, *others.split("|")}]
        if not known:
            meaning = "the part of a cell to measure" if column == "compartment" else "the cells to count"
            raise InputError(f"the {column} {text!r} is not one of {', '.join(spellings)} ({meaning})")
        chosen[column] = known[0]
    return chosen


def parse_thresholds(given: str | Iterable[float]) -> Thresholds:
    """From three numbers, or text such as "0.1,0.3,0.5". With semicolons, a comma is a decimal mark."""
    if isinstance(given, str):
        parts = given.split(";") if ";" in given else given.replace(",", " ").split()
    else:
        parts = list(map(str, given)) if isinstance(given, Iterable) else []
    try:
        weak, moderate, strong = (parse_number(part.strip()) for part in parts)
        return ScoringOptions(thresholds=(weak, moderate, strong)).thresholds
    except (ValueError, ImageError) as error:
        raise InputError(
            "The thresholds of weak, moderate and strong are three rising optical densities, above 0 and "
            f"under 5, such as 0.1,0.3,0.5, and not {given!r}"
        ) from error
