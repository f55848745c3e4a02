"""CSV output."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from atlas.tabular.formulas import safe_cell


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Writes UTF-8 CSV in which no text is a formula and absent values are empty."""
    safe = frame.apply(_safe_column) if len(frame) else frame
    # The csv module quotes a cell's line breaks only if they occur in the terminator, so it has both.
    safe.rename(columns=safe_cell).to_csv(target, index=False, lineterminator="\r\n")


def _safe_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    return pd.Series([safe_cell(value) for value in column.tolist()], index=column.index, dtype=object)
