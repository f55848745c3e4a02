"""Reads a table of per-image scores, written by any tool."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd

from atlas.errors import InputError
from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS, NUMBER_COLUMNS
from atlas.files.tables.reading import parse_numbers, read_table
from atlas.files.tables.values import ABSENT_SPELLINGS, DATE_GENE_MESSAGE, looks_like_date, parse_condition
from imaging.vocabulary import LEVELS

TEXT_COLUMNS = ["gene", "name", "antibody", "condition", "patient", "image"]

# Probabilities that were rounded for saving miss 1 by a little.
SUM_TOLERANCE = 0.05
RANGE_TOLERANCE = 1e-4
MAX_BAD_SUM_SHARE = 0.02
# A date shown as its day number, from 2001 to 2039. Entrez ids look the same, but fill a whole column.
_DAY_NUMBERS = range(36_892, 51_136)
ACCESSION = re.compile(r"(ENSG\d{11})(?:\.\d+)?|((?:HPA|CAB)\d{6})", re.IGNORECASE)


@dataclass(frozen=True)
class ScoreTable:
    """`problems` name the rows that were dropped; `notes` are warnings about rows that were kept."""

    scores: pd.DataFrame
    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()


def read_scores(stream: IO[bytes], *, name: str) -> ScoreTable:
    """The table's good rows, one per image, and a message for each bad one."""
    problems: list[str] = []
    table = read_table(stream, name=name, header_has=("gene", "condition", "patient"), report=problems.append)
    table.attrs.clear()
    if table.columns.intersection(NUMBER_COLUMNS).empty:
        raise InputError(
            f"{name} has no scores: it needs level_score, the level probabilities "
            f"({', '.join(LEVEL_COLUMNS)}) or the location probabilities ({', '.join(LOCATION_COLUMNS)})"
        )
    row_errors: dict[int, str] = {}
    scores = table.assign(**_read_identities(table, row_errors), **_read_numbers(table, row_errors, name))
    scores = scores.drop(index=list(row_errors))
    problems += [f"{name}, line {line}: {error}" for line, error in sorted(row_errors.items())]
    if scores.empty:
        raise InputError(f"{name} has no usable row" + (f". {problems[0]}" if problems else ""))

    dates = [text for text in scores["name"].unique() if looks_like_date(text)]
    dated = scores["name"].isin(dates)
    notes = tuple(
        f"{name}, line {line}: the name '{text}' looks like a date, as when a spreadsheet converts SEPT2 or "
        f"MARCH1. The protein is shown as {scores.at[line, 'gene']}"
        for line, text in scores.loc[dated, "name"].drop_duplicates().items()
    )
    scores["name"] = scores["name"].mask(dated, "")
    leading = TEXT_COLUMNS + NUMBER_COLUMNS
    scores = scores[[*leading, *scores.columns.drop(leading)]].reset_index(drop=True)
    return ScoreTable(scores, tuple(problems), notes)


def _record(row_errors: dict[int, str], values: pd.Series, describe: Callable[..., str]) -> None:
    """Records an error for each of the values' lines. A line keeps its first."""
    for line, value in values.items():
        row_errors.setdefault(line, describe(value))


def _read_identities(table: pd.DataFrame, row_errors: dict[int, str]) -> dict[str, pd.Series]:
    texts = table.reindex(columns=TEXT_COLUMNS, fill_value="")
    columns = {column: _unify_spelling(texts[column]) for column in ("gene", "name", "antibody", "patient")}
    for column in ("gene", "patient"):
        _record(row_errors, columns[column][columns[column] == ""] + column, "the {} is missing".format)
    genes = columns["gene"]
    dates = genes[genes.isin(_dates(genes.unique().tolist()))]
    _record(row_errors, dates, lambda gene: DATE_GENE_MESSAGE.format(gene=gene))
    written = texts["condition"]
    conditions = written.map({text: parse_condition(text) or "" for text in written.unique()})
    _record(row_errors, written[conditions == ""], "the condition '{}' is neither normal nor cancer".format)
    return {**columns, "condition": conditions, "image": texts["image"]}


def _dates(genes: list[str]) -> list[str]:
    """Those that a spreadsheet has turned into dates."""
    numbers = [gene for gene in genes if gene.isdecimal() and len(gene) < 10]
    days = [gene for gene in numbers if int(gene) in _DAY_NUMBERS]
    are_ids = len(days) < len(numbers) or len(numbers) == len(genes)
    return [gene for gene in genes if looks_like_date(gene)] + ([] if are_ids else days)


def _unify_spelling(column: pd.Series) -> pd.Series:
    """Gives names that differ only in case their most common spelling, and empties those that say NA."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = dict.fromkeys(ABSENT_SPELLINGS, "")
    spellings = {}
    for text in counts.index.tolist():
        accession = ACCESSION.fullmatch(text)
        spelling = (accession[1] or accession[2]).upper() if accession else text
        spellings[text] = commonest.setdefault(spelling.casefold(), spelling)
    return column.map(spellings).astype(str)


def _read_numbers(table: pd.DataFrame, row_errors: dict[int, str], name: str) -> dict[str, pd.Series]:
    numbers = pd.DataFrame(np.nan, index=table.index, columns=NUMBER_COLUMNS)
    for column in table.columns.intersection(NUMBER_COLUMNS):
        top = len(LEVELS) - 1 if column == "level_score" else 1
        values, bad = parse_numbers(table[column])
        bad |= (values < -RANGE_TOLERANCE) | (values > top + RANGE_TOLERANCE)
        _record(
            row_errors, table.loc[bad, column], f"{column} is '{{}}', not a number from 0 to {top}".format
        )
        numbers[column] = values.clip(0, top)
    for columns in (LEVEL_COLUMNS, LOCATION_COLUMNS):
        # An absent class has probability 0, as in a three-level classifier, provided the rest add up.
        total = numbers[columns].sum(axis=1, min_count=1)
        absent = [column for column in columns if column not in table]
        if columns is LOCATION_COLUMNS and not absent:  # Some tools write zeros for an unstained image.
            total = total.mask(total == 0)
        wrong = total[(total - 1).abs() > SUM_TOLERANCE]
        wrong = wrong.drop(index=list(row_errors), errors="ignore")
        if absent and len(wrong) > MAX_BAD_SUM_SHARE * len(table):
            # Dropping these rows would drop just the images of the absent class, and bias every result.
            raise InputError(
                f"{name} lacks {', '.join(absent)}: on line {wrong.index[0]} and {len(wrong) - 1:,} more, "
                "the other probabilities do not add up to 1"
            )
        _record(row_errors, wrong, f"{', '.join(columns)} add up to {{:.3g}}, not 1".format)
        numbers[columns] = numbers[columns].fillna(0).div(total, axis=0)
    expected_level = sum(level * numbers[column] for level, column in enumerate(LEVEL_COLUMNS))
    numbers["level_score"] = numbers["level_score"].fillna(expected_level)
    return dict(numbers.items())
