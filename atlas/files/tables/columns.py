"""A whole column of text as numbers."""

from contextlib import suppress

import numpy as np
import pandas as pd

from atlas.files.tables.values import parse_number


def parse_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers in a column of text, and which cells hold something else.

    A comma is a decimal mark, since no quantity here reaches the thousands. Absent and bad cells are NaN.
    """
    values = _numbers(column.tolist())
    bad = np.isinf(values)
    values[bad] = np.nan
    return pd.Series(values, index=column.index, name=column.name), pd.Series(bad, index=column.index)


def _numbers(texts: list[str]) -> np.ndarray:
    joined = "\n".join(texts)
    if "_" not in joined and joined.count("\n") < len(texts):
        with suppress(ValueError):  # Most columns are plain, and need no second look.
            return np.array([text or "nan" for text in joined.replace(",", ".").split("\n")], dtype=float)
    return np.array([parse_number(text) for text in texts], dtype=float)
