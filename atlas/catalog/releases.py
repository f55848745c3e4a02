"""Atlas releases. A release is a string such as "16.1", and empty when unknown."""

import re

from atlas.errors import InputError

_NUMBER = r"\d{1,3}(?:\.\d{1,2})?"


def parse_release(text: str) -> str:
    match = re.fullmatch(rf"v?({_NUMBER})", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"{text!r} is not an Atlas release: give a number such as 23")
    return match[1]


def release_in_name(name: str) -> str:
    match = re.search(r"(?:^|[^a-z]|hpa)v(\d\d(?:\.\d)?)(?!\d)", name, re.IGNORECASE)
    return match[1] if match else ""


def release_rank(release: str) -> float:
    """Orders releases. An unknown one ranks oldest."""
    return float(release or 0)
