"""The Atlas's terms, gene ids and release numbers, as they are spelled in its files and in sample sheets.

A release is a string such as "16.1", and empty when unknown.
"""

import re
from functools import partial

from atlas.errors import InputError
from atlas.files.tables.values import fold
from imaging.vocabulary import LEVELS, pattern_of

RELIABILITIES = ("uncertain", "approved", "supported", "enhanced")
UNGRADED_LEVELS = ("", "ascending", "descending", "not representative")

# Locations that belong to none of the ten patterns.
RARE_LOCATIONS = (
    "acrosome", "aggresome", "annulus", "basal body", "calyx", "cleavage furrow", "connecting piece",
    "cytokinetic bridge", "end piece", "equatorial segment", "flagellar centriole", "kinetochore",
    "mid piece", "midbody", "midbody ring", "mitotic chromosome", "mitotic spindle", "perinuclear theca",
    "primary cilium", "primary cilium tip", "primary cilium transition zone", "principal piece",
    "rods & rings",
)  # fmt: skip

_ENSEMBL_ID = re.compile(r"(ENSG\d{11})(\.\d+)?", re.IGNORECASE)
_ABSENT = dict.fromkeys(("na", "n/a"), "")
_LEVELS = {
    **_ABSENT,
    **dict.fromkeys(("not detected", "negative", "none"), "not_detected"),
    **{str(number): level for number, level in enumerate(LEVELS)},
}
_QUANTITIES = _ABSENT | {"negative": "none", "rare": "<25%", "25%-75%": "75%-25%"}
_CELL_TYPES = {
    "bile duct cells": "cholangiocytes",
    "islets of langerhans": "pancreatic endocrine cells",
    "pneumocytes": "alveolar cells",
}
_RELEASE_NUMBER = r"\d{1,3}(?:\.\d{1,2})?"


def _term(spellings: dict[str, str], text: str) -> str:
    """The usual spelling of a term. One that is unknown is kept."""
    return spellings.get(fold(text), fold(text))


level_term = partial(_term, _LEVELS)
intensity_term = partial(_term, _ABSENT)
quantity_term = partial(_term, _QUANTITIES)
cell_type_term = partial(_term, _CELL_TYPES)
reliability_term = partial(_term, {"validated": "enhanced"})


def tissue_location_term(text: str) -> str:
    words = set(re.findall(r"[a-z]+", text.casefold())) - {"and"}
    nuclear, cytoplasmic = {"nuclear", "nucleus"}, {"cytoplasmic", "cytoplasm", "membranous", "membrane"}
    if words and words <= nuclear | cytoplasmic:
        return "cytoplasmic" if not words & nuclear else "both" if words & cytoplasmic else "nuclear"
    return _term(_ABSENT | {"none": ""}, text)


def is_known_location(term: str) -> bool:
    return pattern_of(term) is not None or term in RARE_LOCATIONS


def location_terms(text: str) -> list[str]:
    return sorted({fold(part) for part in text.split(";")} - {""})


def ensembl_id_of(text: str) -> str:
    """The Ensembl gene id without its version suffix, or an empty string if the text is no such id."""
    match = _ENSEMBL_ID.fullmatch(text.strip())
    return match[1].upper() if match else ""


def parse_release(text: str) -> str:
    match = re.fullmatch(rf"v?({_RELEASE_NUMBER})", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"{text!r} is not an Atlas release: give a number such as 23")
    return match[1]


def release_in_name(name: str) -> str:
    match = re.search(r"(?:^|[^a-z]|hpa)v(\d\d(?:\.\d)?)(?!\d)", name, re.IGNORECASE)
    return match[1] if match else ""


def release_rank(release: str) -> float:
    """Orders releases. An unknown one ranks oldest."""
    return float(release or 0)
