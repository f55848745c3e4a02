import json
from io import StringIO

import pandas as pd
import pytest
import tifffile
from django.core.management import CommandError, call_command
from PIL import Image

from tests.imaging.tissue.cores import SIZE, core, half_stained


def run(*arguments):
    call_command(*map(str, arguments), "--jobs", "1", stdout=StringIO(), stderr=StringIO())


def analyzed_table(tmp_path, source, *options):
    run("analyze", "tissue", source, "--out", tmp_path / "out", "--pixel-size", "0.8", *options)
    return pd.read_csv(tmp_path / "out" / "tissue.csv", index_col="image")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "cores").mkdir()
    for name, rgb in {"A-1": core(0), "A-2": core(3, 1), "B-1": core()[..., 0]}.items():
        Image.fromarray(rgb).save(folder / f"{name}.png", compress_level=1)
    return folder


def test_a_folder_gives_scores_features_and_overlays(tmp_path, folder):
    table = analyzed_table(tmp_path, folder, "--features", "--overlays")
    assert table["status"].to_dict() == {"A-1.png": "ok", "A-2.png": "ok", "B-1.png": "unusable"}
    negative, nuclear = table.loc["A-1.png"], table.loc["A-2.png"]
    assert negative[["location", "p_nuclear"]].isna().all()
    assert (negative["level"], nuclear["level"], nuclear["location"]) == ("not_detected", "high", "nuclear")
    assert nuclear[["p_not_detected", "p_low", "p_medium", "p_high"]].sum() == pytest.approx(1)
    features = pd.read_csv(tmp_path / "out" / "features.csv")
    assert len(features) == 2
    assert features.columns.str.match("histogram_|moment_|coherence_|correlogram_|curve_").sum() == 1247
    assert len(list((tmp_path / "out" / "overlays").iterdir())) == 2 * 5


def test_a_table_of_an_earlier_run_is_kept_and_pointed_out(tmp_path, folder):
    (tmp_path / "features.csv").write_text("earlier")
    call_command("analyze", "tissue", folder / "A-1.png", "--out", tmp_path, stdout=(said := StringIO()))
    assert "not of these results: features.csv" in said.getvalue()
    assert (tmp_path / "features.csv").read_text() == "earlier"


def test_cores_named_by_position_load_with_their_map(tmp_path, folder):
    (folder / "map.csv").write_text(",1,2\nA,P01 normal,P01 tumour\n")
    table = analyzed_table(tmp_path, folder / "map.csv")
    assert table[["patient", "level"]].to_numpy().tolist() == [["P01", "not_detected"], ["P01", "high"]]


def test_regions_are_matched_to_images_by_name(tmp_path):
    Image.fromarray(half_stained()).save(image := tmp_path / "core.png")
    (regions := tmp_path / "regions").mkdir()
    left = {"type": "Polygon", "coordinates": [[[0, 0], [230, 0], [230, SIZE], [0, SIZE], [0, 0]]]}
    (regions / "core.geojson").write_text(json.dumps(left))
    assert analyzed_table(tmp_path, image, "--regions", regions)["level"].tolist() == ["not_detected"]
    (regions / "core.geojson").rename(regions / "other.geojson")
    with pytest.raises(CommandError, match="1 of 1 failed"):
        analyzed_table(tmp_path, image, "--regions", regions)
    assert "no region named core" in (tmp_path / "out" / "tissue.csv").read_text()


def graded_sheet(folder, rows):
    (sheet := folder / "sheet.csv").write_text("image,level\n" + "".join(f"{row}\n" for row in rows))
    return sheet


def test_the_patch_count_search_writes_its_table_and_plot(tmp_path, folder):
    for name, level in {"c": 0.5, "d": 2.5}.items():
        Image.fromarray(core(level)).save(folder / f"{name}.png", compress_level=1)
    rows = ["A-1.png,Not detected", "c.png,0", "A-2.png,High", "d.png,high", "B-1.png,low"]
    with pytest.raises(CommandError, match="1 of 5 cores were left out"):
        run("patch_count", graded_sheet(folder, rows), "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "patch_count.csv")
    assert table.iloc[:, 0].tolist() == list(range(11, 202, 10))
    assert Image.open(tmp_path / "out" / "patch_count.png").width > 300


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["A-1.png,low", "A-2.png,lots"], "'lots' is not one of"),
        (["A-1.png,low", "A-2.png,low"], "two or more levels"),
        (["A-1.png,low", "A-2.png,high"], "Too few images of level low"),
    ],
)
def test_the_search_names_what_its_sheet_lacks(tmp_path, folder, rows, cause):
    with pytest.raises(CommandError, match=cause):
        run("patch_count", graded_sheet(folder, rows), "--out", tmp_path / "out")


def test_sixteen_bit_colour_from_imagej_scores_as_the_picture_does(tmp_path, folder):
    planes = core(3, 1).transpose(2, 0, 1).astype("uint16") * 257
    metadata = {"axes": "CYX", "Labels": ["Red", "Green", "Blue"]}
    tifffile.imwrite(folder / "deep.tif", planes, imagej=True, metadata=metadata)
    scores = analyzed_table(tmp_path, folder)["level_score"]
    assert scores["deep.tif"] == pytest.approx(scores["A-2.png"])
