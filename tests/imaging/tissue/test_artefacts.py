import cv2
import numpy as np
import pytest

from imaging.tissue.overlays import ARTEFACT_COLOUR
from tests.imaging.tissue.cores import GLASS, SIZE, analyzed, cell_sheet, core, scanned, scored


def marked(rgb):
    return (analyzed(rgb, overlays=True).overlays["tissue"] == ARTEFACT_COLOUR).all(axis=2)


@pytest.mark.parametrize("level", [0, 1])
def test_black_text_over_the_tissue_is_left_out(level):
    rgb = core(level).copy()
    for y in (170, 260, 350):
        cv2.putText(rgb, "IHC 16", (120, y), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 5, cv2.LINE_AA)
    assert scored(rgb).level_score == pytest.approx(scored(core(level)).level_score, abs=0.1)
    assert marked(rgb)[rgb.max(axis=2) == 0].mean() > 0.95


@pytest.mark.parametrize("colour", [(0, 0, 0), (120, 70, 20), (200, 0, 0)])
def test_a_label_and_dust_on_the_glass_are_left_out(colour):
    rgb = np.pad(core(0), ((90, 0), (0, 0), (0, 0)), constant_values=GLASS)
    cv2.putText(rgb, "3+", (10, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.6, colour, 5, cv2.LINE_AA)
    cv2.circle(rgb, (470, 40), 14, (110, 80, 50), cv2.FILLED)
    assert scored(rgb).h_score < 1


def test_black_pigment_is_not_dab():
    rgb = core(0).copy()
    for centre in np.random.default_rng(0).integers(120, 400, (120, 2)).tolist():
        cv2.circle(rgb, centre, 4, (25, 25, 25), cv2.FILLED, cv2.LINE_AA)
    assert scored(rgb).level_score < 0.1


def test_dab_so_dark_that_it_is_black_is_not_pigment():
    score = scored(cell_sheet(nucleus=4.0))
    assert (score.level, score.location) == ("high", "nuclear")


def test_a_fold_is_left_out():
    band = cv2.line(np.zeros((SIZE, SIZE), np.uint8), (120, 150), (390, 370), 1, 45).astype(bool)
    flat = core(1)
    folded = np.where(band[..., None], GLASS * (flat / GLASS) ** 2.5, flat).clip(0, 255).astype(np.uint8)
    assert marked(folded)[band].mean() > 0.8
    assert scored(folded).level_score == pytest.approx(scored(flat).level_score, abs=0.1)


def test_a_straight_band_of_stained_epithelium_is_no_fold():
    haematoxylin, dab = np.zeros((2, SIZE, SIZE), np.float32)
    cv2.circle(haematoxylin, (256, 256), 230, 0.1, cv2.FILLED)
    cv2.line(haematoxylin, (100, 200), (410, 300), 0.3, 40)
    cv2.line(dab, (100, 200), (410, 300), 0.5, 40)
    assert not marked(scanned(haematoxylin, dab)).any()


@pytest.mark.parametrize("level", [0, 3])
def test_a_good_core_has_no_flags(level):
    assert analyzed(core(level)).flags == ()


def test_a_fragment_is_flagged():
    rgb = np.full_like(core(), GLASS)
    rgb[200:300, 200:300] = core()[200:300, 200:300]
    assert "little_tissue" in analyzed(rgb).flags


@pytest.mark.parametrize(
    ("flag", "rgb", "pixel_size"),
    [
        ("blur", lambda: cv2.GaussianBlur(core(3), (0, 0), 3.5), 0.8),
        ("no_counterstain", lambda: cell_sheet(membrane=0.9, nucleus=0.1, counterstain=0), 0.8),
        ("pixel_size_contradicted", lambda: core(3), 0.1),
    ],
)
def test_what_hides_the_nuclei_is_flagged_and_empties_the_location(flag, rgb, pixel_size):
    result = analyzed(rgb(), pixel_size=pixel_size)
    assert flag in result.flags
    assert result.score.level != "not_detected"
    assert result.score.location == ""
