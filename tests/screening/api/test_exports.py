import io

import pandas as pd
import pytest

from atlas.models import Classifier
from atlas.review import decisions
from screening.exports import selection
from screening.exports.tables import TABLES
from screening.scores.reading import read_scores
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores
from tests.support.builders import make_antibody, make_core
from tests.support.uploading import field_files, table


def export(api, name, **query):
    return pd.read_csv(io.BytesIO(api.download(f"exports/{name}.csv", **query)))


def test_an_empty_export_is_its_header(api):
    for name, export in TABLES.items():
        assert api.download(f"exports/{name}.csv").decode() == ",".join(export.columns) + "\r\n"


def test_exported_cores_screen_to_the_runs_own_results(api, study):
    scores = read_scores(io.BytesIO(api.download("exports/cores.csv")), name="cores.csv").scores
    again = screen_scores(scores, ScreenParameters()).results
    stored = api.rows("results/")
    assert again["name"].tolist() == [row["name"] for row in stored]
    assert again["p_value"].tolist() == pytest.approx([row["p_value"] for row in stored], rel=1e-4)


def test_reviews_outrank_predictions_and_each_patient_weighs_the_same(api):
    antibody = make_antibody("G")
    first, corrected, excluded = (make_core(antibody, "cancer", "P1", level=1) for _ in range(3))
    make_core(antibody, "cancer", "P2", level=3)
    make_core(antibody, "cancer", "P2", level=0, flags="blur")
    make_core(antibody, "cancer", "P3", level=None)
    make_core(antibody, "cancer", "P1", level=0, tissue="breast cancer")
    decisions.correct(corrected, decisions.Labels(level="medium"), author=api.user, seen=None)
    decisions.exclude(excluded, author=api.user, seen=None, reason="Folded")

    cores = export(api, "cores").set_index("core_id")
    assert cores.loc[[first.pk, corrected.pk], "level"].tolist() == ["low", "medium"]
    assert cores.loc[excluded.pk, "status"] == "excluded by a curator"
    parents = ["cohort_id", "protein_id", "antibody_id", "patient_id", "tissue_id"]
    assert cores.loc[first.pk, parents].tolist() == [
        *(
            antibody.cohort_id,
            antibody.targets.get().protein_id,
            antibody.pk,
            first.patient_id,
            first.tissue_id,
        )
    ]
    patients = export(api, "patients")
    assert patients[["patient", "cores", "level_score"]].to_numpy().tolist() == [
        ["P1", 2, 1.5],
        ["P2", 1, 3],
        ["P1", 1, 0],
    ]
    assert patients["core_ids"][0] == f"{first.pk};{corrected.pk}"
    proteins = export(api, "proteins")[["tissue", "patients", "cores", "level_score"]]
    assert proteins.to_numpy().tolist() == [["colorectal cancer", 2, 3, 2.25], ["breast cancer", 1, 1, 0]]


def test_cells_and_fields_carry_their_parents_and_the_apis_values(api, study):
    cells, listed = export(api, "cells"), api.rows("cells/")
    assert cells["cell_id"].tolist() == [cell["id"] for cell in listed]
    assert cells["p_nucleus"].tolist() == [cell["probabilities"]["nucleus"] for cell in listed]
    assert set(map(tuple, cells[["field_id", "antibody_id", "gene"]].to_numpy())) == {
        (study.field.pk, study.field.antibody_id, "UP1")
    }
    prediction = api.rows("predictions/", field=study.field.pk)[0]
    assert export(api, "fields")[["cells", "patterns"]].to_numpy().tolist() == [
        [len(listed), prediction["label"]]
    ]

    api.post("reviews/", {"field": study.field.pk, "decision": "correct", "locations": ["Golgi apparatus"]})
    assert export(api, "fields")["patterns"].tolist() == ["golgi"]
    assert export(api, "proteins").dropna(subset="cell_line")["patterns"].tolist() == ["golgi"]


def test_a_classifiers_own_classes_are_exported_as_patterns(api, study):
    prediction = study.field.analysis.predictions.get()
    Classifier.objects.filter(pk=prediction.classifier_id).update(classes=["nucleoplasm", "golgi apparatus"])
    prediction.label, prediction.probabilities = (
        "golgi apparatus",
        {"nucleoplasm": 0.1, "golgi apparatus": 0.9},
    )
    prediction.cell_probabilities = [[0.1, 0.9]] * len(prediction.cell_probabilities)
    prediction.save()
    assert api.rows("cells/")[0]["patterns"] == ["golgi apparatus"]
    for name in ("cells", "fields"):
        assert export(api, name).loc[0, ["patterns", "p_nucleus", "p_golgi"]].tolist() == ["golgi", 0.1, 0.9]


def test_images_that_await_analysis_are_exported_without_scores(api):
    make_core(make_antibody("G"), "cancer", "P1", level=None)
    api.load(field_files("a1"), sheet=table(("field", "gene", "antibody"), ("a1", "G", "Ab")))
    assert [len(export(api, name)) for name in TABLES] == [0, 1, 1, 0, 0]


def test_filters_and_chunks_change_no_row(api, study, monkeypatch):
    make_core(make_antibody("UP1", cohort="Other"), "normal", "N0")
    whole = {name: api.download(f"exports/{name}.csv") for name in ("cores", "patients")}
    assert len(export(api, "cores", gene="up1")) == 9
    assert len(export(api, "cores", cohort="other")) == 1
    assert len(export(api, "cores", gene="unknown")) == 0
    assert export(api, "proteins", batch=study.batch["id"])["cell_line"].tolist() == ["U2OS"]
    assert export(api, "proteins", batch=study.up[0].batch_id)["cell_line"].isna().all()
    monkeypatch.setattr(selection, "CHUNK_IMAGES", 1)
    assert {name: api.download(f"exports/{name}.csv") for name in whole} == whole
