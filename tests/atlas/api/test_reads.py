import io

import numpy as np
import pytest
import shapely
from django.db import connection
from django.test.utils import CaptureQueriesContext
from PIL import Image

from atlas.analysis.queue import queue_analysis
from atlas.ingest.batches import withdraw_batch
from atlas.models import Batch, Prediction, Synonym
from atlas.review import decisions
from tests.support.builders import make_antibody, make_core, tiny_png
from tests.support.uploading import field_files, run_analyses, table


def test_pages_cover_every_row_once_while_rows_are_added(api):
    antibody = make_antibody("G")
    cores = [make_core(antibody, "cancer", f"P{n}", level=None).pk for n in range(5)]
    page, seen = api.read("cores/", limit=2, gene="G"), []
    cores.append(make_core(antibody, "cancer", "late", level=None).pk)
    make_core(make_antibody("OTHER"), "cancer", "P1", level=None)
    while True:
        seen += [core["id"] for core in page["results"]]
        if page["next"] is None:
            break
        page = api.read(page["next"])
    assert seen == cores


def test_filters(api, study):
    up, field, cells = study.up[0], study.field, study.field.analysis.cells.count()
    protein = up.antibody.targets.get().protein
    Synonym.objects.create(protein=protein, name="Alias", folded_name="alias")
    make_core(make_antibody("ELSE", cohort="Other"), "normal", "N0", tissue="liver", level=None)
    assert cells >= 2
    for query, count in {
        "proteins/": 3, "proteins/?gene=alias": 1, "proteins/?search=LIA": 1, "proteins/?search=1": 2,
        "proteins/?cohort=other": 1, "cores/?tissue=colon": 6,
        "antibodies/?gene=up1": 1, "antibodies/?cohort=Study&name=ab1": 2,
        "cores/": 17, "cores/?gene=UP1": 8, f"cores/?protein={protein.pk}&condition=normal": 3,
        "cores/?gene=unknown": 0, "cores/?tissue=Liver": 1,
        "cores/?tissue=colorectal cancer": 10,
        "cores/?patient=n0": 3, "cores/?patient=n0&cohort=study": 2, "cores/?status=pending": 1,
        "cores/?decision=accept": 1,
        f"cores/?batch={up.batch_id}": 8,
        f"cores/?antibody={up.antibody_id}": 8,
        "cores/?fetched=true": 17, "cores/?fetched=false": 0,
        "fields/?cell_line=u2os&gene=UP1": 1, "fields/?gene=FLAT1": 0,
        f"fields/?batch={study.batch['id']}": 1,
        f"cells/?field={field.pk}": cells, "cells/?gene=UP1&cohort=Study": cells, "cells/?gene=FLAT1": 0,
        "predictions/": 33, "predictions/?gene=UP1": 17, f"predictions/?core={up.pk}": 2,
        "predictions/?task=tissue-level&label=high": 5, "predictions/?active=false": 0,
        f"predictions/?field={field.pk}": 1, "reviews/?author=curator": 1, f"reviews/?core={up.pk}": 0,
        f"runs/?screen={study.screen.pk}": 1, f"results/?run={study.run.pk}": 2, "results/?gene=UP1": 1,
        "results/?per_antibody=true": 2, "results/?call=candidate": 1, "results/?max_q=0.1": 1,
        "batches/?kind=upload": 1, "jobs/?kind=upload&state=ok": 1, "classifiers/?task=tissue-level": 1,
    }.items():  # fmt: skip
        assert len(api.rows(query)) == count, query


def test_a_core_shows_its_parents_its_predictions_and_its_review(api, study):
    core = api.read(f"cores/{study.flat[0].pk}/")
    assert (core["patient"], core["tissue"], core["condition"]) == ("N0", "colon", "normal")
    assert core["antibody"]["proteins"][0]["gene"] == "FLAT1"
    assert [(row["task"], row["label"]) for row in core["analysis"]["predictions"]] == [
        ("tissue-level", "low"),
        ("tissue-location", "cytoplasmic"),
    ]
    assert (core["review"]["decision"], core["review"]["author"]) == ("accept", "curator")
    assert api.download(f"cores/{core['id']}/image/") == tiny_png()


def test_results_come_in_order_of_rank_with_the_runs_files(api, study):
    assert [(row["rank"], row["name"]) for row in api.rows("results/")] == [(1, "UP1"), (2, "FLAT1")]
    files = api.read(f"runs/{study.run.pk}/")["files"]
    assert api.download(files["results.csv"]) == study.run.file("results.csv").read()
    assert api.get(files["report.html"])["Content-Disposition"] == 'attachment; filename="report.html"'


def test_masks_outlines_and_cells_agree(api, study):
    field = f"fields/{study.field.pk}/"
    cells = api.rows("cells/", field=study.field.pk)
    labels, nuclei = (
        np.array(Image.open(io.BytesIO(api.download(f"{field}{part}-mask/")))) for part in ("cell", "nucleus")
    )
    assert (labels.shape, labels.dtype) == ((256, 256), np.uint16)
    features = api.read(f"{field}outlines/")["features"]
    rows = Prediction.objects.get(analysis=study.field.analysis).cell_probabilities
    assert len(features) == labels.max()
    for cell, feature, row in zip(cells, features, rows, strict=True):
        outline, nucleus = (shapely.geometry.shape(feature[key]) for key in ("geometry", "nucleusGeometry"))
        assert (
            outline.area == (labels == cell["label"]).sum() == pytest.approx(cell["area"] / 0.32**2, rel=1e-3)
        )
        assert nucleus.area == (nuclei == cell["label"]).sum()
        assert outline.covers(nucleus)
        assert outline.centroid.coords[0] == pytest.approx((cell["x"], cell["y"]), abs=1)
        assert list(cell["probabilities"].values()) == row
        assert feature["properties"]["objectType"] == "cell"
        assert feature["properties"]["classification"] == {"name": cell["patterns"][0]}
    file = api.read(field)["files"][0]
    assert api.download(f"{field}files/{file['id']}/") == field_files("a1")[file["name"]]


def test_what_a_new_analysis_or_a_withdrawal_replaced_is_not_listed(api, study):
    study.field.pixel_size = 0.3
    queue_analysis(study.field)
    assert api.rows("cells/") == api.rows("predictions/", task="field-pattern") == []
    assert (
        "its analysis is pending" in api.get(f"fields/{study.field.pk}/outlines/").json()["error"]["message"]
    )
    run_analyses()
    assert len(api.rows("cells/")) == study.field.analysis.cells.count()
    withdraw_batch(Batch.objects.get(pk=study.batch["id"]))
    assert api.rows("cells/") == api.rows("fields/") == api.rows("predictions/", task="field-pattern") == []


def test_no_list_asks_the_database_more_for_more_rows(api, as_role, study):
    admin = as_role("admin")
    sheet = table(("field", "gene", "antibody"), *((f"b{n}", f"G{n}", "Ab") for n in range(2)))
    batch = api.load(field_files("b0") | field_files("b1", seed=2), sheet=sheet)
    run_analyses()
    decisions.exclude(study.up[0], author=admin.user, seen=None, reason="Folded")
    decisions.exclude(study.field, author=admin.user, seen=None, reason="Blurred")
    api.post(f"screens/{api.post('screens/', {}).json()['id']}/run/")
    api.load({"a.png": tiny_png()}, sheet=sheet)
    lists = "proteins antibodies cohorts fields cells cores predictions reviews screens runs results"
    for path in (*f"{lists} classifiers jobs batches users tokens".split(), batch["rows"]):
        counts = []
        for limit in (1, 100):
            with CaptureQueriesContext(connection) as queries:
                rows = admin.read(path, limit=limit)["results"]
            counts.append(len(queries))
        assert len(rows) > 1, path
        assert counts[0] == counts[1] <= 12, path
