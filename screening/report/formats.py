"""Formats numbers and calls for readers. NaN becomes an empty string."""

import math
from typing import Any

from screening.statistics.parameters import CALLS

CALL_WORDS = {call: call.replace("_", " ").capitalize() for call in CALLS}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def probability(value: float) -> str:
    if math.isnan(value):
        return ""
    if value >= 0.001:
        return f"{value:#.2g}"
    if value < 1e-30:
        return "< 10⁻³⁰"
    digits, exponent = f"{value:.1e}".split("e")
    return f"{digits}×10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def p_and_q(p: float, q: float) -> str:
    return probability(p) and f"{probability(p)} (q {probability(q)})"


def signed(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:+.2f}".replace("-", "−") if round(value, 2) else "0.00"


def interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{signed(low)} to {signed(high)}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def fewer_patients(row: Any) -> str:
    """The patients in the test with the smallest P, if they are only some of the protein's patients."""
    normal, cancer = row.leading_normal_patients, row.leading_cancer_patients
    if math.isnan(row.p_value) or (normal, cancer) == (row.normal_patients, row.cancer_patients):
        return ""
    return f"{normal} normal and {cancer} cancer patients"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
