"""Which reference channels each feature needs."""

from functools import cache

from imaging.fluorescence.field_image import REFERENCES


@cache
def references_needed(name: str) -> frozenset[str]:
    """The reference channels without which the named feature is missing."""
    words = set(name.split("_"))
    if words & {"nuclear", "perinuclear", "cytoplasm"}:
        words.add("nucleus")
    return frozenset(words.intersection(REFERENCES))
