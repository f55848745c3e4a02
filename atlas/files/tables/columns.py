"""Reads a whole column of text as numbers."""

from contextlib import suppress

import numpy as np
import pandas as pd

from atlas.files.tables.values import parse_number


def parse_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers in a column of text, and which cells hold something else. Absent and bad cells are NaN."""
    values = pd.Series(_to_floats(column.tolist()), column.index, name=column.name)
    bad = np.isinf(values)
    return values.mask(bad), bad


def _to_floats(texts: list[str]) -> np.ndarray:
    """NumPy reads a plain column: 1.0 s for the scores of 15,000 proteins, against 1.5 s cell by cell."""
    joined = "\n".join(texts)
    if "_" not in joined and joined.count("\n") < len(texts):
        with suppress(ValueError):
            return np.array([text or "nan" for text in joined.replace(",", ".").split("\n")], dtype=float)
    return np.fromiter(map(parse_number, texts), float)
