"""`analyze_tissue`, `analyze_fields` and `screen`, as a notebook or a script calls them."""

import gc
import inspect
import io
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.core.management import call_command, load_command_class
from PIL import Image

import markerlens
from markerlens import InputError, MarkerlensError, analyze_fields, analyze_tissue, screen
from tests.imaging.tissue.cores import PIXEL_SIZE, SIZE, core, half_stained
from tests.support.cohorts import write_cohort
from tests.support.drawn_fields import CELL_RADIUS, CENTRES, SHAPE, discs, drawn_planes, files_of, overlaps
from tests.support.installation import CHECKOUT
from tests.support.score_tables import cores

PLANES = drawn_planes()
STACK = np.stack(list(PLANES.values()))
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_cohort(folder / "cores", {"CDH3": (0, 3), "SAME": (2, 2)})
    (folder / "fields").mkdir()
    for name, stream in files_of(PLANES).items():
        (folder / "fields" / name).write_bytes(stream.getvalue())
    (folder / "fields" / "sheet.csv").write_text("field,gene\na,TP53\n")
    return folder


@pytest.fixture(scope="module")
def scored(study):
    return analyze_tissue(study / "cores" / "sheet.csv", jobs=1)


@pytest.fixture(scope="module")
def field(study):
    return analyze_fields(study / "fields" / "sheet.csv", features=True, overlays=True)


def command(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO(), stderr=io.StringIO())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_as_file(table, path):
    saved = pd.read_csv(path)
    assert table.columns.tolist() == saved.columns.tolist()
    assert table.isna().equals(saved.isna())
    pd.testing.assert_frame_equal(
        *(one.dropna(axis=1, how="all") for one in (table, saved)), check_dtype=False
    )


def run_script(text, folder):
    """In a new process that knows nothing of Django, and whose home must stay absent."""
    (folder / "script.py").write_text(text)
    unset = ("DJANGO_", "OMP_", "OPENBLAS_", "MKL_", "OPENCV_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    environment |= {"PYTHONPATH": str(CHECKOUT), "MARKERLENS_HOME": str(folder / "home")}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    assert not done.stderr
    assert not (folder / "home").exists()
    return done.stdout


def test_the_examples_of_the_manual_run(study):
    examples = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / "python.md").read_text(), re.DOTALL)
    printed = run_script("\n".join([*examples, "print(markers)"]), study)
    assert "absent.jpg: failed" in printed
    assert "field_1: the order of the 2 channels is ambiguous" in printed
    assert "1 protein (1 candidate)" in printed
    assert "CDH3" in (study / "report" / "report.html").read_text()


def test_a_script_without_a_main_guard_runs_once_and_is_left_as_it_was(study):
    script = """
import os, sys
import markerlens
assert not {"numpy", "django"} & set(sys.modules)
import matplotlib
matplotlib.use("pdf")
print("started")
before = dict(os.environ), dict(matplotlib.rcParams), sys.modules["__main__"]
result = markerlens.analyze_tissue("cores/sheet.csv", jobs=2)
markerlens.analyze_fields("fields").figure()._repr_png_()
markerlens.screen(result).report()
assert os.environ == before[0], os.environ.items() ^ before[0].items()
assert (dict(matplotlib.rcParams), sys.modules["__main__"]) == before[1:]
from atlas.files.processes import reuse_freed_memory
from django.conf import settings
assert not settings.configured and not reuse_freed_memory.cache_info().misses
print(result)
"""
    assert run_script(script, study) == "started\n<TissueResult: 14 cores (14 ok)>\n"


@pytest.mark.parametrize(
    ("app", "name", "functions"),
    [("atlas", "analyze", (analyze_tissue, analyze_fields)), ("screening", "screen", (screen,))],
)
def test_every_option_of_the_command_is_a_keyword(app, name, functions):
    help_text = load_command_class(app, name).create_parser("markerlens", name).format_help()
    options = {option.replace("-", "_") for option in re.findall(r"--([\w-]+)", help_text)} - {"help"}
    assert options <= {name for function in functions for name in inspect.signature(function).parameters}


def test_numpy_numbers_serve_as_options(tmp_path):
    screen(
        cores([0, 1], [3, 2, 3]), out=tmp_path, expression_margin=np.float32(0.25), triaged_genes=np.int64(9)
    )
    saved = json.loads((tmp_path / "results.json").read_text())
    assert (saved["parameters"]["expression_margin"], saved["corrected_over"]) == (0.25, 9)


def test_the_package_lists_what_it_offers():
    assert str(inspect.signature(markerlens.TissueResult.cells)).endswith("-> DataFrame")
    assert all(hasattr(markerlens, name) for name in markerlens.__all__)
    assert "analyze_fields" in dir(markerlens)
    assert not hasattr(markerlens, "analyse")


def test_cores_give_and_save_what_the_command_writes(study, scored, tmp_path):
    command("analyze", "tissue", study / "cores" / "sheet.csv", "--out", tmp_path / "command", "--jobs", 1)
    assert contents(scored.save(tmp_path / "saved")) == contents(tmp_path / "command")
    assert_same_as_file(scored.table, tmp_path / "command" / "tissue.csv")


def test_fields_give_and_save_what_the_command_writes(study, field, tmp_path):
    out = tmp_path / "command"
    command("analyze", "fields", study / "fields" / "sheet.csv", "--out", out, "--features", "--overlays")
    assert contents(field.save(tmp_path / "saved")) == contents(out)
    assert len(contents(out)) == 8
    for name, table in {
        "fields": field.table,
        "cells": field.cells(),
        "features": field.features,
        "proteins": field.read_table("proteins"),
    }.items():
        assert_same_as_file(table, out / f"{name}.csv")


def test_a_screen_is_the_same_from_a_result_a_dataframe_and_the_command(scored, tmp_path):
    path, out = scored.save(tmp_path) / "tissue.csv", tmp_path / "command"
    command("screen", "--scores", path, "--out", out, "--expression-margin", 0.3)
    for source in (scored, scored.table, scored.table.set_index(["gene", "patient"]), path):
        result = screen(source, expression_margin=0.3)
        assert result.counts == {"candidate": 1, "no_evidence": 1}
        assert_same_as_file(result.table, out / "results.csv")
    assert_same_as_file(result.antibodies, out / "antibodies.csv")
    assert_same_as_file(result.patients, out / "patients.csv")
    saved, written = contents(result.save(tmp_path / "saved")), contents(out)
    assert saved.keys() == written.keys()
    assert all(saved[name] == written[name] for name in saved if name.suffix == ".csv")
    assert "<svg" in result.figure()._repr_svg_()
    assert "CDH3" in result.report()
    with pytest.raises(InputError, match="would overwrite"):
        screen(out / "patients.csv").save(out)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        Image.fromarray,
        lambda rgb: Image.fromarray(rgb).convert("CMYK"),
        lambda rgb: Image.fromarray(rgb).convert("YCbCr"),
        lambda rgb: [rgb.transpose(2, 0, 1)],
        lambda rgb: {"core": rgb / 255},
        lambda rgb: rgb.astype(np.int64),
        lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
    ],
)
def test_an_array_scores_as_its_file_does(study, scored, convert):
    rgb = np.asarray(Image.open(study / "cores" / "SAME_cancer0.jpg"))
    found = analyze_tissue(convert(rgb), pixel_size=PIXEL_SIZE).table.iloc[0]
    expected = scored.table.set_index("image").loc["SAME_cancer0.jpg"]
    assert found["h_score"] == pytest.approx(expected["h_score"], abs=1)
    assert found["level"] == expected["level"] == "medium"


@pytest.mark.parametrize(
    ("image", "channels"),
    [
        (PLANES, ""),
        ([PLANES], ""),
        ({"well": PLANES}, ""),
        ({role: np.stack([plane // 2, plane] * 3) for role, plane in PLANES.items()}, ""),
        (dict(zip(["TP53", "DAPI", "tubulin", "er"], STACK, strict=True)), ""),
        (dict(zip(["cy5", "DAPI", "green", "er"], STACK, strict=True)), {"cy5": "protein", "green": "mt"}),
        (STACK, "protein,nucleus,microtubules,er"),
        (STACK, np.array(list(PLANES))),
        (STACK, dict(enumerate(PLANES))),
        ({"well": np.dstack([STACK[0] * 0, *STACK])}, [None, *PLANES]),
    ],
)
def test_a_field_in_memory_gives_what_its_files_give(field, image, channels):
    result = analyze_fields(image, channels=channels)
    assert result.table.iloc[:, 1:].equals(field.table.iloc[:, 2:])
    np.testing.assert_array_equal(result.masks()["cells"], field.masks("a")["cells"])


def test_three_channels_last_are_a_composite_and_one_plane_is_nuclei():
    composite = np.dstack([PLANES["microtubules"], PLANES["protein"], PLANES["nucleus"]])
    table = analyze_fields([composite, PLANES["nucleus"]]).table
    assert table[["field", "cells", "channels"]].to_numpy().tolist() == [
        ["field_1", 4, "protein;nucleus;microtubules"],
        ["field_2", 4, "nucleus"],
    ]


def test_files_may_come_under_other_names(study, field):
    paths = {"protein": study / "fields" / "a_green.png", "nucleus": study / "fields" / "a_blue.png"}
    assert analyze_fields(paths).table[["cells", "channels"]].to_numpy().tolist() == [[4, "protein;nucleus"]]
    named = analyze_tissue({"mine": study / "cores" / "CDH3_cancer0.jpg"}, pixel_size=PIXEL_SIZE)
    assert named.table[["image", "level"]].to_numpy().tolist() == [["mine", "high"]]


def test_a_fields_cells_masks_and_figure_agree(field):
    masks, cells = field.masks("a"), field.cells("a")
    assert overlaps(discs(), masks["nuclei"]).min() > 0.85
    assert masks["cells"][cells["y"].round().astype(int), cells["x"].round().astype(int)].tolist() == [
        1,
        2,
        3,
        4,
    ]
    assert field.figure().axes[0].images[0].get_array().shape == (*SHAPE, 3)
    assert Image.open(io.BytesIO(field.figure()._repr_png_())).format == "PNG"


def test_a_cores_cells_masks_and_figure_keep_to_its_region():
    left = np.indices((SIZE, SIZE))[1] < 230
    images = {"left": half_stained(), "right": half_stained(), "neither": half_stained()}
    result = analyze_tissue(images, regions={"left": left, "right": left[:, ::-1]}, pixel_size=PIXEL_SIZE)
    assert result.table["level"][:2].tolist() == ["not_detected", "high"]
    assert result.problems == ["neither: failed: no mask was given for it"]
    cells = result.cells().groupby("image")
    assert cells["x"].max()["left"] < 240 < cells["x"].min()["right"]
    assert cells["grade"].median().to_dict() == {"left": 0, "right": 3}
    right = result.cells("right")
    assert len(right) == result.table["cells"][1]
    tissue = result.masks("left")["tissue"]
    assert tissue[SIZE // 2, 150]
    assert not tissue[:, 240:].any()
    assert [axes.get_title() for axes in result.figure(1).axes] == list(result.overlays("right"))


def test_own_masks_may_be_arrays():
    cells, nuclei = discs(CENTRES[:2], CELL_RADIUS - 5), discs(CENTRES[:3])
    result = analyze_fields([PLANES, PLANES], masks=[cells.astype(np.int32), {"nuclei": nuclei}])
    np.testing.assert_array_equal(result.masks(0)["cells"], cells)
    np.testing.assert_array_equal(result.masks(1)["nuclei"], nuclei)
    assert analyze_fields(PLANES, masks=result.masks(0)).table["cells"].tolist() == [2]


def test_a_dataframe_is_a_sheet_and_keeps_its_text(study, monkeypatch):
    monkeypatch.chdir(study)
    sheet = pd.DataFrame(
        {
            "Image": [Path("cores/CDH3_cancer0.jpg"), "cores/absent.jpg"],
            "patient": ["007", "NA"],
            "age": [61, None],
            "note": ["=1+1", MARKUP],
            "level": ["low", "high"],
        }
    )
    result = analyze_tissue(sheet, gene=MARKUP, pixel_size=PIXEL_SIZE)
    assert result.table[["patient", "note"]].equals(sheet[["patient", "note"]])
    assert result.table.loc[0, ["age", "sheet_level", "level"]].tolist() == [61, "low", "high"]
    assert result.problems == [
        "cores/absent.jpg: failed: The DataFrame, line 3: the file cores/absent.jpg was not found"
    ]
    assert repr(result) == "<TissueResult: 2 cores (1 ok, 1 failed)>"
    with pytest.raises(InputError, match=r"status failed.*was not found"):
        result.figure(1)


def test_a_notebook_shows_failures_and_escapes_names():
    bad_row = cores([9], [], gene=MARKUP).assign(level_score=MARKUP)
    screened = screen(pd.concat([cores([0, 0.1, 0], [3, 2.9, 3], gene=MARKUP), bad_row]))
    analysed = analyze_tissue({"<b>grey": core()[..., 0]})
    assert repr(screened) == "<ScreenResult: 1 protein (1 candidate); unreadable rows: 1>"
    for shown, escaped, cause in (
        (screened._repr_html_(), "&lt;script&gt;", "not a number"),
        (analysed._repr_html_(), "&lt;b&gt;grey", "greyscale"),
    ):
        assert shown.count(escaped) >= 2
        assert cause in shown
        assert "<script" not in shown
        assert "<b>grey" not in shown
    assert screened.report()._repr_html_().count("<") == 2


def test_progress_is_shown_only_when_asked_for(capsys):
    grey, reports = [core()[..., 0]] * 2, []
    analyze_tissue(grey)
    analyze_tissue(grey, progress=lambda *report: reports.append(report))
    assert capsys.readouterr() == ("", "")
    assert reports == [(0.5, "Analysed 1 of 2"), (1, "Analysed 2 of 2")]
    analyze_tissue(grey, progress=True)
    assert capsys.readouterr().err.endswith("Analysed 2 of 2\n")


def test_the_temporary_folder_goes_with_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = analyze_fields(PLANES)
    assert len(list(tmp_path.rglob("*.png"))) == 2
    del result
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_pickle_outlasts_the_temporary_folder_and_the_working_directory(study, tmp_path, monkeypatch):
    monkeypatch.chdir(study)
    result = analyze_fields("fields")
    written, pickled = contents(result.save(tmp_path / "first")), pickle.dumps(result)
    del result
    gc.collect()
    monkeypatch.chdir(tmp_path)
    restored = pickle.loads(pickled)
    assert restored.masks()["cells"].max() == 4
    assert restored.overlays()["cells"].shape == (*SHAPE, 3)
    assert contents(restored.save("first")) == contents(restored.save("second")) == written


def test_a_screens_options_may_come_from_a_dataframe():
    scores = cores([0, 0.1, 0], [3, 2.9, 3], gene="CDH3").assign(cohort=2020).astype({"gene": "category"})
    for genes in (pd.Series(["CDH3", None]), pd.Series(["CDH3", None], dtype="string")):
        result = screen(scores, cohort=scores["cohort"].iloc[0], cancer=None, genes=genes)
        assert (result.counts, result.notes) == ({"candidate": 1}, screen(scores).notes)
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)


def test_a_result_refuses_files_that_a_later_analysis_replaced(tmp_path):
    first = analyze_fields(PLANES, out=tmp_path)
    assert first.save(tmp_path) == tmp_path
    analyze_fields(drawn_planes(CENTRES[:2]), out=tmp_path)
    assert first.table["cells"].tolist() == [4]
    with pytest.raises(MarkerlensError, match="changed or removed"):
        first.masks()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: analyze_tissue("nowhere"), "nowhere: No such file"),
        (lambda: analyze_tissue([]), "is empty"),
        (lambda: analyze_tissue(None), "of type NoneType"),
        (lambda: analyze_tissue(np.zeros((2, 64, 64, 3))), "several cores as a list"),
        (lambda: analyze_tissue(np.zeros((64, 64, 3), complex)), "complex128 values"),
        (lambda: analyze_tissue({"../up": core()}), "cannot name an image"),
        (lambda: analyze_tissue([{"a": core()}]), "of type dict"),
        (lambda: analyze_tissue({1: core(), "1": core()}), "Two images are named 1"),
        (lambda: analyze_tissue(pd.DataFrame({"file": ["a.png"]})), "no `image`, `field` or `position`"),
        (lambda: analyze_tissue(pd.DataFrame({"field": ["a"]})), "a sheet of fields"),
        (lambda: analyze_tissue(pd.DataFrame({"image": [core()]})), "holds arrays"),
        (lambda: analyze_tissue(core(), method="best"), "one of default, paper"),
        (lambda: analyze_tissue(core(), pixel_size=400), "microns from 0.01 to 20"),
        (lambda: analyze_tissue(core(), jobs=0), "1 or more"),
        (lambda: analyze_tissue(core(), model="none.onnx"), "none.onnx: No such file"),
        (lambda: analyze_tissue(core(), regions=[]), r"masks \(0\) is not that of images \(1\)"),
        (lambda: analyze_fields(STACK), "4 channels is ambiguous; give the order with `channels`"),
        (lambda: analyze_fields(list(STACK), channels=list(PLANES)), "join them with np.stack"),
        (lambda: analyze_fields(STACK, channels="protein,nucleus"), "has 4 channels"),
        (lambda: analyze_fields(STACK, channels=["protein", "nucleolus"]), "'nucleolus' is not a channel"),
        (lambda: analyze_fields(STACK[None]), "Project a z-stack"),
        (lambda: analyze_fields(np.zeros((40, 64, 64))), "nor its last axis can be channels"),
        (lambda: analyze_fields(PLANES, masks={"field_1": {"cell": discs()}}), "cells or nuclei"),
        (lambda: screen("nowhere.csv"), "nowhere.csv: No such file"),
        (lambda: screen(np.zeros(3)), "not ndarray"),
        (lambda: screen(analyze_tissue(core()[..., 0])), "lacks the columns gene, condition, patient"),
        (lambda: screen(cores([1], [2]), design="matched"), "one of auto, paired, unpaired"),
        (lambda: screen(cores([1], [2]), triaged_genes=-1), "cannot be negative"),
        (lambda: screen(cores([1], [2]), triaged_genes="9"), "are a count"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_asking_for_what_a_result_lacks_says_what_it_has(scored):
    with pytest.raises(InputError, match=r"did you mean 'CDH3_cancer0\.jpg'"):
        scored.masks("CDH3_cancer0")
    with pytest.raises(InputError, match="the table has 14"):
        scored.figure(14)
    with pytest.raises(InputError, match="features=True"):
        scored.read_table("features")
