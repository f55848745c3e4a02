import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlas.files.tables.reading import parse_numbers, read_table
from atlas.files.tables.values import looks_like_date, parse_condition
from atlas.files.tables.writing import csv_text


def test_numbers_in_any_spelling():
    values, bad = parse_numbers(pd.Series(["0.5", "0,25", "1,5E-3", "−2", "40 %", "", "NA", "#N/A"]))
    np.testing.assert_array_equal(values, [0.5, 0.25, 0.0015, -2, 0.4, np.nan, np.nan, np.nan])
    assert not bad.any()


def test_other_text_is_bad():
    values, bad = parse_numbers(pd.Series(["high", "1.2.3", "1,234.5", "inf", "1_0", "#DIV/0!"]))
    assert bad.all()
    assert values.isna().all()


@pytest.mark.parametrize(
    "text", ["2-Sep", "Mar-01", "01. Mrz", "2024-09-02 00:00:00", "9/2/2024", "1-Dec-24"]
)
def test_dates_are_recognised(text):
    assert looks_like_date(text)


@pytest.mark.parametrize("text", ["SEPT2", "MARCH1", "DEC1", "OCT4", "14-3-3", "NKX2-1", "7157"])
def test_genes_are_not_dates(text):
    assert not looks_like_date(text)


def test_conditions():
    spellings = ["Normal", " TUMOUR ", "non-tumor", "cancer tissue", "adenoma", ""]
    assert [parse_condition(text) for text in spellings] == [
        "normal",
        "cancer",
        "normal",
        "cancer",
        None,
        None,
    ]


def test_formulas_are_defused_and_numbers_are_left_alone():
    frame = pd.DataFrame({"=gene": ["=1+1", "@A1", "-2+3", "-0.5"], "effect": [-1.5, 2, np.nan, 0]})
    assert list(csv.reader(io.StringIO(csv_text(frame)))) == [
        ["'=gene", "effect"],
        ["'=1+1", "-1.5"],
        ["'@A1", "2.0"],
        ["'-2+3", ""],
        ["-0.5", "0.0"],
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@'\",;\r\n\t a1é", max_size=6).map(str.strip), min_size=1, max_size=5))
def test_written_text_reads_back_unchanged(texts):
    data = csv_text(pd.DataFrame({"gene": texts, "score": 1})).encode()
    assert read_table(io.BytesIO(data), name="out.csv", header_has=["gene"])["gene"].tolist() == texts


def test_every_kind_of_column_is_written_plainly():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "small": np.array([0.1, np.nan], dtype=np.float32),
            "mixed": [True, 1],
            "text": ["a;=1", None],
        }
    )
    assert csv_text(frame) == 'count,small,mixed,text\r\n1,0.1,True,"a;=1"\r\n,,1,\r\n'
