"""Each core's compartment, target and thresholds, and the cells and pictures that must agree with them."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from atlas.files.analyze.inputs import find_items, with_scoring
from atlas.files.columns import GRADE_COLUMNS
from atlas.files.sheets.scoring import parse_scoring, parse_thresholds
from imaging.simulation.cores import simulate_core
from imaging.tissue.options import DEFAULT_THRESHOLDS
from markerlens import InputError, analyze_tissue
from tests.support.builders import tiny_png
from tests.support.installation import CHECKOUT

SIDE = 320
# The level and the nuclear share. Alone, the faint core is cytoplasmic.
STAINS = {"faint": (0.8, 0), "dark": (3, 1), "darker": (3, 1), "cytoplasmic": (3, 0)}
KI67 = ["faint.png,MKI67,a", "dark.png,mki67,A", "darker.png,MKI67,a"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cores")
    for seed, (name, (level, share)) in enumerate(STAINS.items()):
        rgb = simulate_core(condition="cancer", level=level, nuclear_share=share, seed=seed, size=SIDE)
        Image.fromarray(rgb).save(folder / f"{name}.png", compress_level=1)
    return folder


def sheet(folder, rows, header="image,gene,antibody"):
    (path := folder / "sheet.csv").write_text("\n".join([header, *rows]))
    return path


def analyzed(source, **options):
    return analyze_tissue(source, **{"pixel_size": 0.8, "jobs": 1} | options)


def contents(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def ki67(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return analyzed(sheet(folder, KI67), out=out, cells=True, overlays=True, features=True), out


def test_every_file_is_what_the_antibodys_compartment_gives_when_named(folder, ki67, tmp_path):
    assert analyzed(folder / "faint.png").table["compartment"][0] == "cytoplasm"
    options = {"cells": True, "overlays": True, "features": True}
    analyzed(sheet(folder, KI67), out=tmp_path, compartment="Nuclear", **options)
    assert contents(ki67[1]) == contents(tmp_path)
    assert len(contents(tmp_path)) == 3 + 3 * 7


def test_the_order_of_rows_and_the_number_of_jobs_change_nothing(folder, ki67):
    result = analyzed(sheet(folder, KI67[::-1]), jobs=2, cells=True)
    assert result.table[::-1].reset_index(drop=True).equals(ki67[0].table)
    assert (
        result.cells()
        .sort_values(["image", "cell"], ignore_index=True)
        .equals(ki67[0].cells().sort_values(["image", "cell"], ignore_index=True))
    )


def test_only_the_cores_of_one_antibody_are_settled_together(folder):
    files = [folder / "faint.png", folder / "dark.png"]
    assert analyzed(files).table["compartment"].tolist() == ["cytoplasm", "nucleus"]
    assert analyzed(files, antibody="MIB-1").table["compartment"].tolist() == ["nucleus", "nucleus"]
    cohorts = sheet(folder, ["faint.png,G,one", "dark.png,G,two"], "image,gene,cohort")
    assert analyzed(cohorts).table["compartment"].tolist() == ["cytoplasm", "nucleus"]


def test_a_protein_that_moves_is_not_read_as_lost(folder):
    table = analyzed([folder / "dark.png", folder / "cytoplasmic.png"], gene="CTNNB1").table
    assert table[["compartment", "level", "location"]].to_numpy().tolist() == [
        ["whole_cell", "high", "nuclear"],
        ["whole_cell", "high", "cytoplasmic"],
    ]


def test_an_image_under_two_antibodies_keeps_both_gradings(folder):
    rows = ["faint.png,A,1", "dark.png,A,1", "faint.png,B,1", "faint.png,C,1", "absent.png,A,1"]
    result = analyzed(sheet(folder, rows), cells=True)
    assert result.table["image"][:4].tolist() == ["faint.png", "dark.png", "faint.png #2", "faint.png #2"]
    assert result.counts == {"ok": 4, "failed": 1}
    cells = result.cells()
    assert not cells.duplicated(["image", "cell"]).any()
    h_scores = 100 * cells[cells["counted"]].groupby("image")["grade"].mean()
    assert h_scores[result.table["image"][:4]].tolist() == pytest.approx(
        result.table["h_score"][:4], abs=0.01
    )
    assert h_scores["faint.png"] < h_scores["faint.png #2"]


def test_an_interrupted_run_keeps_its_rows_in_one_compartment(folder, tmp_path):
    def interrupt(share, message):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyzed(sheet(folder, KI67), out=tmp_path, cells=True, progress=interrupt)
    assert pd.read_csv(tmp_path / "tissue.csv")["compartment"].tolist() == ["nucleus"] * 2
    assert pd.read_csv(tmp_path / "cells.csv")["image"].unique().tolist() == ["faint.png", "dark.png"]
    assert {path.name for path in tmp_path.iterdir()} == {"tissue.csv", "cells.csv", "cells"}


def test_a_killed_run_keeps_its_rows_and_the_next_run_tidies_up(folder, tmp_path):
    script = (
        "import os, sys, markerlens\n"
        "markerlens.analyze_tissue(sys.argv[1], out=sys.argv[2], pixel_size=0.8, jobs=1, cells=True,"
        " progress=lambda *_: os.kill(os.getpid(), 9))"
    )
    command = [sys.executable, "-c", script, sheet(folder, KI67), tmp_path]
    assert (
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(CHECKOUT)}).returncode == -signal.SIGKILL
    )
    assert pd.read_csv(tmp_path / "tissue.csv")["cells"].tolist() == [
        len(pd.read_csv(tmp_path / "cells.csv"))
    ]
    analyzed(folder / "dark.png", out=tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_the_cells_add_up_to_the_scores_and_python_gives_the_same(ki67):
    result, out = ki67
    cells, table = pd.read_csv(out / "cells.csv"), result.table.set_index("image")
    assert (
        " ".join(cells) == "image cell x y tissue_type counted grade nucleus_dab cytoplasm_dab membrane_dab"
    )
    assert cells["counted"].equals(cells["tissue_type"] == "epithelium")
    assert (cells["grade"] == np.searchsorted(DEFAULT_THRESHOLDS, cells["nucleus_dab"])).mean() > 0.995
    grades = cells[cells["counted"]].groupby("image")["grade"]
    assert grades.size().to_dict() == table["counted_cells"].to_dict()
    assert (100 * grades.mean()).to_dict() == pytest.approx(table["h_score"].to_dict(), abs=0.01)
    assert pd.concat(map(result.cells, range(3)), ignore_index=True).equals(cells)


def test_the_geojson_holds_qupath_cells_with_their_nuclei(ki67):
    cells = ki67[0].cells("dark.png")
    features = json.loads((ki67[1] / "cells" / "dark.png_cells.geojson").read_text())["features"]
    measurements = pd.DataFrame(feature["properties"]["measurements"] for feature in features)
    assert np.array_equal(measurements, cells[measurements.columns].astype(float))
    for feature, cell in zip(features, cells.itertuples(), strict=True):
        properties = feature["properties"]
        grade = ("Negative", "1+", "2+", "3+")[cell.grade] if cell.counted else "Not counted"
        assert properties["classification"]["names"] == [cell.tissue_type.capitalize(), grade]
        assert properties["objectType"] == "cell"
        (outline,), (nucleus,) = (feature[part]["coordinates"] for part in ("geometry", "nucleusGeometry"))
        assert (outline[0], nucleus[0]) == (outline[-1], nucleus[-1])
        outer, inner = (np.hypot(*np.subtract(ring, (cell.x, cell.y)).T) for ring in (outline, nucleus))
        assert (outer > inner - 0.03).all()
        assert 0 < inner.min() <= inner.max() < 15


def test_overlays_have_the_images_size_and_a_legend_in_one_corner(ki67):
    result, out = ki67
    plain = result.overlays("faint.png", legend=False)
    for view, rgb in result.overlays("faint.png").items():
        saved = np.asarray(Image.open(out / "overlays" / f"faint.png_{view}.jpg"))
        assert saved.shape == (SIDE, SIDE, 3)
        assert np.abs(saved.astype(int) - rgb).mean() < 5
        rows, columns = np.nonzero((rgb != plain[view]).any(axis=2))
        assert all(20 < np.ptp(side) < SIDE / 2 and {0, SIDE - 1} & set(side) for side in (rows, columns))
    titles = [axes.get_legend().get_title().get_text() for axes in result.figure("faint.png").axes]
    assert "DAB in nucleus" in titles


def test_the_mask_of_tissue_types_is_indexed_and_lies_under_the_cells(ki67):
    result, out = ki67
    saved, cells = Image.open(out / "masks" / "dark.png_tissue_types.png"), result.cells("dark.png")
    types = np.asarray(saved)
    assert (saved.mode, types[0, 0]) == ("P", 0)
    np.testing.assert_array_equal(types, result.masks("dark.png")["tissue_types"])
    names = np.array(["glass", "epithelium", "stroma", "immune", "other"])
    assert (names[types[cells["y"].astype(int), cells["x"].astype(int)]] == cells["tissue_type"]).mean() > 0.9


def test_a_sheets_values_win_and_a_core_without_its_target_still_has_cells(folder):
    rows = ["dark.png,Cytoplasmic,", "darker.png,,Lymphocytes", "faint.png,golgi,", "cytoplasmic.png,,"]
    result = analyzed(sheet(folder, rows, "image,compartment,target"), compartment="membrane", target="all")
    assert result.table[["status", "compartment", "target"]].fillna("").to_numpy().tolist() == [
        ["ok", "cytoplasm", "all"],
        ["unusable", "membrane", "immune"],
        ["failed", "", ""],
        ["ok", "membrane", "all"],
    ]
    assert "line 4: the compartment 'golgi' is not one of" in result.table["reason"][2]
    assert "no_target" in result.table["flags"][1]
    assert len(result.cells("darker.png")) > 100


def test_thresholds_regrade_the_cells(folder):
    table = analyzed(folder / "dark.png", thresholds="0.1; 3,5; 4").table
    assert table.loc[0, ["intensity", "moderate_percent", "strong_percent"]].tolist() == ["weak", 0, 0]


def test_the_published_rule_leaves_no_grade_that_could_contradict_its_level(folder):
    row = analyzed(folder / "dark.png", method="paper").table.iloc[0]
    assert (row["status"], row["target"]) == ("ok", "all")
    assert row[["intensity", "quantity", *GRADE_COLUMNS]].isna().all()
    with pytest.raises(InputError, match="cannot count only stroma"):
        analyzed(folder / "dark.png", method="paper", target="stroma")


def test_an_image_too_coarse_for_nuclei_is_scored_but_has_no_cells(folder, tmp_path):
    small = np.asarray(Image.open(folder / "cytoplasmic.png").reduce(4))
    result = analyzed(small, pixel_size=3.2, target="all", cells=True, out=tmp_path)
    assert result.counts == {"ok": 1}
    assert result.cells().empty
    assert json.loads((tmp_path / "cells" / "image_1_cells.geojson").read_text())["features"] == []


@pytest.mark.parametrize(
    ("name", "condition", "tissue", "target", "from_atlas"),
    [
        ("11813_A_7_3.jpg", "normal", "colon", "epithelium", True),
        ("11813_B_7_3_medium.jpg", "tumour", "Glioma", "all", True),
        ("TMA1_A_7_3.jpg", "normal", "Lymph_node", "lymphoid", False),
        ("2024_A_7.jpg", "normal", "ovary", "all", False),
        ("11813_A_7_3_crop.jpg", "tumour", "ovary", "epithelium", False),
        ("A-1.jpg", "", "", "epithelium", False),
    ],
)
def test_the_tissue_gives_the_target_and_the_name_tells_an_atlas_core(
    tmp_path, name, condition, tissue, target, from_atlas
):
    (tmp_path / name).write_bytes(tiny_png())
    rows = sheet(tmp_path, [f"{name},{condition},{tissue}"], "image,condition,tissue")
    defaults = dict.fromkeys(("cohort", "gene", "antibody", "tissue"), "")
    items = find_items(rows, kind="tissue", defaults=defaults)
    (item,) = with_scoring(items, defaults, thresholds=DEFAULT_THRESHOLDS, method="default")
    assert (item.problem, item.scoring.target, item.scoring.from_atlas) == ("", target, from_atlas)


@pytest.mark.parametrize(
    ("compartment", "target", "expected"),
    [
        (" NUCLEAR ", "Tumour  cells", ["nucleus", "epithelium"]),
        ("Membranous staining", "all cells", ["membrane", "all"]),
        ("whole-cell", "TILs", ["whole_cell", "immune"]),
        ("Cyto.", "N/A", ["cytoplasm"]),
        ("", "-", []),
    ],
)
def test_compartments_and_targets_are_read_as_typed(compartment, target, expected):
    assert list(parse_scoring({"compartment": compartment, "target": target}).values()) == expected


@pytest.mark.parametrize("given", ["0.1,0.3,0.5", "0.1, 0.3 0.5", "0,1; 0,3; 0,5", np.array([0.1, 0.3, 0.5])])
def test_thresholds_are_read_as_typed(given):
    assert parse_thresholds(given) == (0.1, 0.3, 0.5)


@pytest.mark.parametrize("given", ["", "0.1,0.3", "0.3,0.1,0.5", "0,0.1,0.2", "a,b,c", "0.1,nan,0.5", 0.2])
def test_other_thresholds_are_refused(given):
    with pytest.raises(InputError, match="three rising optical densities"):
        parse_thresholds(given)
