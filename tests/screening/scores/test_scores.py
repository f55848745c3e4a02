import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlas.errors import InputError
from atlas.files.columns import NUMBER_COLUMNS
from benchmarks.simulated_scores import simulate_scores
from screening.scores.reading import read_scores

HEADER = "gene,antibody,condition,patient,image,level_score\n"
GOOD_ROW = "TP53,A,normal,1,a.jpg,2\n"
CLEAN = simulate_scores(proteins=2, cancer_patients=3).drop(columns="truth")


def read(content):
    return read_scores(io.BytesIO(content.encode() if isinstance(content, str) else content), name="s.csv")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str, str.upper, str.title]),
    padding=st.sampled_from(["", " ", "\xa0"]),
    above=st.lists(st.sampled_from(["", "Färbung; Darm, 2026", "gene scores"]), max_size=3),
    order=st.permutations(CLEAN.columns.tolist()),
    gap=st.integers(0, len(CLEAN)),
)
def test_any_mix_of_saved_forms_gives_the_clean_scores(
    marks, encoding, line_end, case, padding, above, order, gap
):
    separator, decimal = marks
    cells = CLEAN[order].astype(str).assign(condition=CLEAN["condition"].map(case))
    cells[NUMBER_COLUMNS] = cells[NUMBER_COLUMNS].map(lambda number: number.replace(".", decimal))
    cells = (padding + cells + padding).rename(columns=lambda title: case(title) + padding)
    lines = cells.to_csv(index=False, sep=separator).splitlines()
    lines.insert(gap + 1, separator * 3)
    table = read(line_end.join(above + lines).encode(encoding))
    assert table.problems == ()
    pd.testing.assert_frame_equal(table.scores, read(CLEAN.to_csv(index=False)).scores, check_exact=True)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(0, 80),
    st.integers(0, 9),
    st.binary(max_size=3) | st.text('",;\t\n-e9', max_size=3).map(str.encode),
)
def test_a_damaged_file_gives_valid_scores_or_a_message(start, length, junk):
    data = (HEADER + GOOD_ROW * 2).encode()
    try:
        scores = read(data[:start] + junk + data[start + length :]).scores
    except InputError as error:
        message = str(error)
    else:
        message = "s.csv"
        assert scores["level_score"].dropna().between(0, 3).all()
        assert scores["condition"].isin(["normal", "cancer"]).all()
    assert message.startswith("s.csv")


def test_level_is_the_expectation_of_its_probabilities_and_an_absent_class_is_zero():
    scores = read("gene,condition,patient,p_low,p_medium,p_high\nA,normal,1,0.2,0.3,0.5\n").scores
    np.testing.assert_allclose(scores[["level_score", "p_not_detected"]], [[2.3, 0]])


def test_one_gene_or_patient_in_several_spellings_is_one():
    rows = (
        "ensg00000141510.17,hpa000001,Tumour.,p1,a,1\n"
        + "ENSG00000141510,HPA000001,ｃａｎｃｅｒ,P1,b,1\n" * 2
    )
    identities = read(HEADER + rows).scores[["gene", "antibody", "condition", "patient"]].drop_duplicates()
    assert identities.to_numpy().tolist() == [["ENSG00000141510", "HPA000001", "cancer", "P1"]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2-Sep,A,normal,1,b.jpg,2", "the gene '2-Sep' looks like a date"),
        ("45537,A,normal,1,b.jpg,2", "the gene '45537' looks like a date"),
        ("TP53,A,adenoma,1,b.jpg,2", "the condition 'adenoma' is neither"),
        ("TP53,A,normal,NA,b.jpg,2", "the patient is missing"),
        ("TP53,A,normal,1,b.jpg,200", "level_score is '200', not a number from 0 to 3"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_kept(row, message):
    table = read(HEADER + GOOD_ROW + row)
    assert len(table.scores) == len(table.problems) == 1
    assert table.problems[0].startswith(f"s.csv, line 3: {message}")


def test_entrez_ids_are_not_dates():
    assert read(HEADER + "7157,A,normal,1,a,2\n50943,A,normal,1,b,2\n").problems == ()


def test_a_name_that_became_a_date_gives_way_to_the_gene():
    table = read("gene,name,condition,patient,level_score\nENSG00000168385,02-Sep,normal,1,2\n")
    assert table.scores["name"].tolist() == [""]
    assert "shown as ENSG00000168385" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gene,condition,patient,level\nA,normal,1,high\n", "has no scores"),
        (HEADER, "no usable row"),
        (
            "gene,condition,patient,p_cytoplasmic,p_mixed,p_nuclear\nA,normal,1,1,0,0\nA,cancer,2,0,1,0\n",
            "lacks p_both: on line 3",
        ),
    ],
)
def test_a_table_that_cannot_be_screened_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_zeros_for_every_location_mean_none_and_the_level_still_counts():
    table = read("gene,condition,patient,level_score,p_cytoplasmic,p_both,p_nuclear\nA,normal,1,0.1,0,0,0\n")
    assert table.problems == ()
    np.testing.assert_array_equal(table.scores[["level_score", "p_both"]], [[0.1, np.nan]])
