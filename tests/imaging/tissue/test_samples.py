"""The scorer on real images. `python -m benchmarks.tissue_accuracy` measures the same on all of them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import immunohistochemistry

from benchmarks.tissue_accuracy import (
    CHANGES,
    analyze,
    analyzed,
    index_error,
    nucleus_f1,
    positive_f1,
    saved,
    score_file,
    score_pixels,
    split,
)
from benchmarks.tissue_reference import read_rgb
from imaging.planes import Pyramid
from imaging.simulation.restain import restain, scale_dab
from imaging.tissue.analysis import analyze_core


@pytest.fixture
def tissue(samples):
    return samples / "tissue"


def test_scores_follow_the_pathologists(tissue):
    folder = tissue / "graded-thumbnails"
    labels = pd.read_csv(folder / "labels.csv")
    scores = pd.Series([score_file(folder / name).level_score for name in labels["image"]])
    assert scores.corr(labels["score"], method="spearman") > 0.8
    assert scores[labels["score"] == 1].max() < 0.2
    assert scores[labels["score"] >= 12].min() > 1.8


def test_nuclei_and_ki67_agree_with_the_pathologists_marks(tissue):
    assert nucleus_f1(split(tissue / "nucleus-points", held_out=False)) > 0.83
    assert positive_f1(split(tissue / "ki67-breast", held_out=False), counted=False) > 0.8
    assert index_error(split(tissue / "ki67-cores", held_out=False)) < 8


def test_lymphoid_tissue_is_not_counted_with_the_crypts(tissue):
    score = score_file(tissue / "atlas-cores" / "55449_A_1_2.jpg")
    assert score.counted_cells < 0.1 * score.cells
    assert score.h_score > 100


def test_stroma_with_one_small_gland_has_no_target(tissue):
    stroma = read_rgb(tissue / "tumour-poor" / "2_aeb277c9.jpg")[700:2300, 2700:4300]
    assert "no_target" in analyze_core(saved(Image.fromarray(stroma))).flags


def test_sharp_camera_fields_are_not_blurred(tissue):
    assert not [
        path.name for path in (tissue / "ki67-camera").glob("*.jpg") if "blur" in analyzed(path).flags
    ]


def test_her2_grades_are_in_order_and_membranous(tissue):
    scores = [score_file(path) for path in sorted((tissue / "her2-cores").glob("*.jpg"))]
    assert np.all(np.diff([score.level_score for score in scores]) > 0)
    assert (scores[0].level, scores[3].level) == ("not_detected", "high")
    assert [scores[grade].membrane_grade for grade in (0, 1, 3)] == [0, 1, 3]
    assert [score.location for score in scores[2:]] == ["cytoplasmic"] * 2


def test_ki67_is_nuclear_however_it_is_saved(tissue):
    for name in ("34_3.png", "799_2.png"):
        rgb = read_rgb(tissue / "ki67" / name)
        assert {analyze_core(change(rgb)).score.location for change in CHANGES.values()} == {"nuclear"}


def test_mitochondria_are_cytoplasmic(tissue):
    locations = [score_file(path).location for path in sorted(tissue.glob("atlas-cores/55449_*"))]
    assert locations[:2] + locations[3:] == ["cytoplasmic"] * 3
    assert (
        locations[2] != "nuclear"
    )  # In lung, small round cells that are stained throughout pass for nuclei.


def test_a_crop_of_stained_glands_from_another_source():
    score = score_pixels(immunohistochemistry())
    assert (score.level, score.location) == ("high", "cytoplasmic")


@pytest.mark.parametrize(
    ("name", "when_halved"),
    [("atlas-cores/55449_A_1_6.jpg", 0.15), ("graded-thumbnails/SDC2_3077.png", 0.25)],
)
def test_changes_to_the_file_leave_the_score(tissue, name, when_halved):
    rgb, original = read_rgb(tissue / name), score_file(tissue / name).level_score
    changed = {
        kind: analyze(tissue / name, change(rgb)).score.level_score for kind, change in CHANGES.items()
    }
    # Half a thumbnail is 212 px wide, and shows too little for its scale or its tissue types.
    assert changed.pop("Half size") == pytest.approx(original, abs=when_halved)
    assert changed == pytest.approx(dict.fromkeys(changed, original), abs=0.15)


def test_burned_in_scores_drive_nothing(tissue):
    rgb = read_rgb(tissue / "graded-thumbnails" / "FGFR1_2053.png")
    clean = rgb.copy()
    clean[:40, :140] = clean[365:, :150] = rgb[200, 5]
    without, with_text = (
        analyze_core(saved(Image.fromarray(image)), pixel_size=2.7) for image in (clean, rgb)
    )
    assert without.score.level_score == pytest.approx(with_text.score.level_score, abs=0.02)


def test_a_restained_core_follows_its_dab(tissue):
    rgb = Pyramid(read_rgb(tissue / "atlas-cores" / "150481_A_8_5.jpg")).halved(1)
    assert np.all(np.diff([score_pixels(scale_dab(rgb, gain)).level_score for gain in (0, 0.5, 1, 2)]) > 0.2)
    assert score_pixels(restain(rgb, level=2, nuclear_share=1)).location == "nuclear"


def test_fluorescence_is_unusable(samples):
    for path in sorted((samples / "fields" / "gallery").glob("*.*g"))[::8]:
        with path.open("rb") as stream:
            assert "fluorescence" in analyze_core(stream).unusable_reason
