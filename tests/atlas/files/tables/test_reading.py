import datetime
import gzip
import io

import openpyxl
import pandas as pd
import pytest

from atlas.errors import InputError, LimitError
from atlas.files.tables import rows
from atlas.files.tables.reading import read_table
from atlas.files.tables.writing import open_as_csv

CLEAN = "gene,patient id,score\nTP53,Müller,0.5\nβ-catenin,007,NA\n"
EXPECTED = [
    {"gene": "TP53", "patient_id": "Müller", "score": "0.5"},
    {"gene": "β-catenin", "patient_id": "007", "score": "NA"},
]


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), name="table.csv", header_has=("gene", "score"), **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title rows": 'Scores; by gene, 5" slides\n\n,,\n' + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "stray spaces": CLEAN.replace(",", " ,\xa0 "),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header case": CLEAN.replace("gene,patient id,score", "GENE,Patient-ID,Score"),
    "repeated header": CLEAN.replace("0.5\n", "0.5\ngene,patient id,score\n"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "workbook": workbook(notes=[["Read me"]], scores=[[], *(line.split(",") for line in CLEAN.splitlines())]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_reads_like_the_clean_one(form):
    assert read(SAVED_FORMS[form]).to_dict("records") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["é", "Müller", "5 µm", "Zoë’s – café", "±½°"])
def test_accents_survive_in_utf8_and_windows_text(text, encoding):
    assert read(f"gene,score\n{text},1\n".encode(encoding))["gene"].tolist() == [text]


def test_index_is_the_line_on_which_the_row_starts():
    table = read('Title\ngene,score\nA,1\n\n"B\nC",2\nD,3\n')
    assert table["gene"].to_dict() == {3: "A", 5: "B\nC", 7: "D"}


def test_titles_keep_their_spelling():
    assert read("Gene,Score,Lab note\n").attrs["titles"]["lab_note"] == "Lab note"


def test_workbook_numbers_and_dates_become_plain_text():
    table = read(workbook(one=[["gene", "score"], [datetime.datetime(2024, 9, 2), 3.0], ["A", 0.25]]))
    assert table.to_numpy().tolist() == [["2024-09-02 00:00:00", "3"], ["A", "0.25"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("gene;value\nA;1\n", "lacks the column score. Its header reads: 'gene', 'value'"),
        ("gene,score,Score\n", "score appears more than once"),
        ("gene,score\nA,0,5\n", "line 2: 3 cells, but the header has 2"),
        ('gene,score\nA,1\n"B,2\nC,3\n', "line 3: a quotation mark"),
        (gzip.compress(CLEAN.encode())[:30], "cut-off gzip"),
        (b"PK\x03\x04 and no more", "not a readable .xlsx"),
        (workbook(one=[["gene", "score"]], two=[["gene", "score"]]), r"several sheets \(one, two\)"),
    ],
    ids=range(8),
)
def test_bad_tables_name_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_overlong_row_can_be_reported_while_the_rest_is_read():
    problems = []
    assert read("gene,score\nA,0,5\nB,1\n", report=problems.append)["gene"].to_dict() == {3: "B"}
    assert len(problems) == 1


def test_limits_are_enforced_on_the_unpacked_table(monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 3)
    monkeypatch.setattr(rows, "MAX_BYTES", 100)
    assert len(read("gene,score\n" + "A,1\n" * 3)) == 3
    with pytest.raises(LimitError, match="3 rows"):
        read("gene,score\n" + "A,1\n" * 4)
    with pytest.raises(LimitError, match="MB"):
        read(gzip.compress(b"gene,score\n" + b"A" * 1000))


def test_ids_in_a_categorical_column_with_a_gap_stay_whole():
    frame = pd.DataFrame({"gene": "A", "patient": pd.Series([7.0, None, 12.0], dtype="category")})
    assert open_as_csv(frame).read().split() == [b"gene,patient", b"A,7", b"A,", b"A,12"]
