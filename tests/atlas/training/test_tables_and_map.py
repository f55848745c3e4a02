import csv
import io

import pytest
from django.core.management import call_command
from lxml import etree

from atlas.analysis.predictions import predict_missing
from atlas.errors import InputError
from atlas.models import Cohort, Protein, ProteinMap
from atlas.training.methods import compare_methods
from atlas.training.plots import protein_scatter
from atlas.training.protein_map import compute_protein_map
from atlas.training.request import TrainingRequest
from imaging.learning import pipeline
from tests.support.builders import make_antibody
from tests.support.training_rows import make_field, make_fields, make_graded_cores

pytestmark = pytest.mark.django_db


def test_the_first_papers_tables(monkeypatch):
    monkeypatch.setattr(pipeline, "PAPER_TREES", 20)
    monkeypatch.setattr("imaging.learning.learners.EXTRA_TREES", 10)
    monkeypatch.setattr("imaging.learning.learners.PAPER_EPOCHS", 20)
    monkeypatch.setattr("atlas.training.methods.OWN", {"blend": "Blend"})
    make_fields("nucleoplasm", "mitochondria", proteins=6)
    make_fields("nucleoplasm;cytosol", proteins=1)
    comparison = compare_methods(TrainingRequest("field-pattern", folds=2))
    by_class, overall, ranks = comparison.tables
    assert by_class.columns[3:9] == [
        f"{learner}, {unit}" for learner in ("SVM", "RF") for unit in ("field", "cell", "voting")
    ]
    assert [row[:3] for row in by_class.rows] == [
        ["nucleus", "6", "18"],
        ["mitochondria", "6", "18"],
        ["Overall accuracy", "12", "36"],
    ]
    assert min(scores["accuracy"] for scores in comparison.scores.values()) > 0.8
    assert overall.rows[-1][:3] == ["Always nucleus", "12", "50.0%"]
    assert [row[0] for row in ranks.rows[:16]] == [str(rank) for rank in range(1, 17)]
    assert "more than one pattern (1)" in comparison.notes[-1]


def test_the_second_papers_table(tmp_path, monkeypatch):
    monkeypatch.setattr("atlas.training.methods.PUBLISHED", {"svm": "SVM"})
    monkeypatch.setattr("atlas.training.methods.OWN", {})
    make_graded_cores(proteins=6, scored="low")
    printed = io.StringIO()
    call_command("methods", "tissue-level", "--folds", "3", "--out", tmp_path, stdout=printed)
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in printed.getvalue().splitlines()[4:10]]
    assert [row[:2] for row in rows[:2]] == [["SVM, image", "18"], ["SVM, patches", "18"]]
    assert min(float(row[2].rstrip("%")) for row in rows[:2]) > 80
    assert rows[2:] == [
        ["Built-in scorer", "18", "33.3%"],
        ["Gaussians of protein fraction", "18", "100.0%"],
        ["Gaussians of intensity", "18", "100.0%"],
        ["Always low", "18", "33.3%"],
    ]
    assert (tmp_path / "methods.md").read_text() == printed.getvalue()
    assert "SVM, image" in etree.parse(tmp_path / "precision.svg").getroot().itertext()


def test_a_table_states_the_folds_that_were_used(monkeypatch):
    monkeypatch.setattr("atlas.training.methods.PUBLISHED", {})
    monkeypatch.setattr("atlas.training.methods.OWN", {"linear": "Linear"})
    make_graded_cores(levels=["low", "medium", "high"], proteins=3)
    assert "in 9 folds" in compare_methods(TrainingRequest("tissue-location", folds=20)).tables[0].title


def test_a_mixed_pattern_forms_a_cluster_of_its_own(quickly, tmp_path):
    make_fields("nucleoplasm", "mitochondria", "nucleoplasm;cytosol", "cytosol", proteins=9)
    quickly("field-pattern", activate="always")
    Protein.objects.filter(name="cytosol-0").update(name="<script>=1")
    compute_protein_map()
    call_command("map", "--out", tmp_path, stdout=io.StringIO())
    drawn = ProteinMap.objects.get()
    assert sorted((row["name"], row["proteins"]) for row in drawn.clusters) == [
        ("cytosol", 9),
        ("mitochondria", 9),
        ("nucleus", 9),
        ("nucleus + cytosol", 9),
    ]
    for point in drawn.points:
        others = (other for other in drawn.points if other is not point)
        nearest = min(
            others, key=lambda other: abs(complex(other["x"] - point["x"], other["y"] - point["y"]))
        )
        assert nearest["cluster"] == point["cluster"]
        assert 0 <= min(point["x"], point["y"]) <= max(point["x"], point["y"]) <= 1
    assert len(list(csv.DictReader((tmp_path / "map.csv").read_text().splitlines()))) == 36
    picture = etree.fromstring(
        protein_scatter(drawn.points, drawn.clusters, link=lambda point: f"/{point['protein']}")
    )
    assert len(picture.findall("{*}a")) == 36
    assert "<script>=1: cytosol" in picture.itertext()


def test_a_map_needs_five_proteins():
    make_fields("nucleoplasm", proteins=4)
    with pytest.raises(InputError, match="at least 5 proteins, not 4"):
        compute_protein_map()
    make_fields("cytosol", proteins=1)
    predict_missing()
    assert len(compute_protein_map().points) == 5


def test_simulated_proteins_leave_the_map_once_there_are_real_ones():
    make_fields("nucleoplasm", proteins=6)
    Cohort.objects.update(simulated=True)
    assert len(compute_protein_map().points) == 6
    for name in "ABCDE":
        make_field(make_antibody(name, cohort="Real"), ["cytosol"])
    assert [point["name"] for point in compute_protein_map().points] == list("ABCDE")
