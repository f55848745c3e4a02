import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from imaging.simulation.cores import simulate_core
from imaging.tissue import networks
from imaging.tissue.analysis import analyze_core
from imaging.tissue.options import ScoringOptions
from imaging.tissue.overlays import GRADE_COLOURS
from tests.imaging.tissue.cores import GLASS, SIZE, analyzed, cell_sheet, core, half_stained, scored
from tests.support.image_files import pillow

EVERY_CELL = ScoringOptions(target="all")
DAB_COLOUR = (140, 95, 65)


def test_every_drawn_cell_is_counted_once_however_it_is_tiled(monkeypatch):
    whole = scored(cell_sheet(membrane=0.9), scoring=EVERY_CELL)
    monkeypatch.setattr(networks, "STRIP_ROWS", 96)
    tiled = scored(cell_sheet(membrane=0.9), scoring=EVERY_CELL)
    assert (whole.cells, tiled.cells) == (400, 400)
    assert tiled.h_score == pytest.approx(whole.h_score, abs=3)


def test_a_thin_dark_membrane_is_strong():
    score = scored(cell_sheet(membrane=0.9), scoring=EVERY_CELL)
    assert (score.level, score.intensity, score.location) == ("high", "strong", "cytoplasmic")


@pytest.mark.parametrize("every", [1, 2, 5])
def test_the_stained_share_of_a_nuclear_stain_is_that_of_the_nuclei(every):
    score = scored(cell_sheet(nucleus=1.0, every=every), scoring=EVERY_CELL)
    assert score.location == "nuclear"
    assert score.stained_share == pytest.approx(1 / every, abs=0.12)


def test_unstained_epithelium_counts_beside_stained():
    assert 0.4 < scored(half_stained()).stained_share < 0.7


@pytest.mark.parametrize("nuclear_share", [0, 1])
def test_turning_compressing_or_tinting_leaves_the_score(nuclear_share):
    rgb = core(1.5, nuclear_share)
    original = scored(rgb)
    turned = Image.fromarray(rgb).rotate(30, Image.Resampling.BICUBIC, expand=True)
    for stream, tolerance in (
        (pillow(np.rot90(rgb)), 0.1),
        (pillow(turned), 0.1),
        # JPEG keeps colour at half the resolution, which at 0.8 microns a pixel dilutes thin cytoplasm.
        (pillow(rgb, "JPEG", quality=70), 0.25),
        (pillow((rgb * (1, 0.94, 0.85)).round().astype(np.uint8)), 0.1),
    ):
        changed = analyze_core(stream, pixel_size=0.8).score
        assert changed.level_score == pytest.approx(original.level_score, abs=tolerance)
        assert changed.location == original.location


def test_a_thumbnail_scores_alike_at_any_size_and_has_no_location():
    scores = [
        scored(cv2.resize(core(1), (side, side), interpolation=cv2.INTER_AREA), pixel_size=0.8 * SIZE / side)
        for side in (180, 90)
    ]
    assert scores[0].level_score == pytest.approx(scores[1].level_score, abs=0.1)
    assert [(score.level_score > 0.5, score.location) for score in scores] == [(True, "")] * 2


def test_pixel_size_comes_from_the_option_an_atlas_cores_width_or_the_nuclei():
    whole = simulate_core(condition="cancer", level=1, nuclear_share=0, seed=7, size=1200, pixel_size=0.9)
    given, by_nuclei = analyzed(core(1)), analyzed(core(1), pixel_size=None)
    by_core = analyzed(whole, pixel_size=None, scoring=ScoringOptions(from_atlas=True))
    assert (given.pixel_size, given.pixel_size_source) == (0.8, "given")
    assert (by_core.pixel_size, by_core.pixel_size_source) == (pytest.approx(0.9, rel=0.08), "core diameter")
    assert (by_nuclei.pixel_size, by_nuclei.pixel_size_source) == (pytest.approx(0.8, rel=0.3), "nuclei")


def test_one_micron_in_a_file_is_taken_for_a_placeholder_unless_the_nuclei_agree():
    def from_file(zoom):
        rgb = cv2.resize(core(1), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        tifffile.imwrite(
            stream := io.BytesIO(), rgb, ome=True, metadata={"PhysicalSizeX": 1, "PhysicalSizeY": 1}
        )
        return analyze_core(io.BytesIO(stream.getvalue()))

    assert from_file(0.8).pixel_size_source == "metadata"
    assert (from_file(2.5).pixel_size, from_file(2.5).flags) == (pytest.approx(0.32, rel=0.3), ())


def test_only_the_target_cells_count():
    scores = {
        target: scored(core(3, 0, "normal"), scoring=ScoringOptions(target=target))
        for target in ("epithelium", "stroma", "all")
    }
    assert (
        scores["epithelium"].positive_percent
        > 85
        > scores["all"].positive_percent
        > scores["stroma"].positive_percent
    )
    assert scores["all"].counted_cells == scores["all"].cells


def test_each_compartment_has_its_own_score():
    for share, stained, clear in ((1, "nucleus", "cytoplasm"), (0, "cytoplasm", "nucleus")):
        result = analyzed(core(2, share))
        assert result.score.compartment == stained
        assert result.scores[stained].h_score > 150 > 60 > result.scores[clear].h_score


@pytest.mark.parametrize(
    "colour", [(25, 25, 25), (95, 75, 60), (190, 130, 40)], ids=["carbon", "melanin", "haemosiderin"]
)
def test_granules_of_pigment_are_not_dab(colour):
    assert with_granules(colour).positive_percent < with_granules(DAB_COLOUR).positive_percent / 3


def with_granules(colour):
    rgb = core(0).copy()
    for centre in np.random.default_rng(0).integers(100, SIZE - 100, (1500, 2)).tolist():
        cv2.circle(rgb, centre, 1, colour, cv2.FILLED)
    return scored(rgb, scoring=ScoringOptions(target="all", compartment="cytoplasm"))


def test_overlays_show_each_stain_and_each_grade_where_it_lies():
    overlays = analyzed(half_stained(), overlays=True).overlays
    assert set(overlays) == {"tissue", "dab", "haematoxylin", "cells", "patches"}
    assert {(picture.shape, picture.dtype.name) for picture in overlays.values()} == {
        ((SIZE, SIZE, 3), "uint8")
    }
    left, right = np.hsplit(overlays["dab"], 2)
    assert left.mean() > 250 > 220 > right.mean()
    assert overlays["haematoxylin"][:, : SIZE // 2].mean() < 225
    strong = np.abs(overlays["cells"].astype(int) - GRADE_COLOURS["strong"]).max(axis=2) < 45
    assert strong[:, SIZE // 2 :].sum() > 20 * strong[:, : SIZE // 2].sum() + 1000


def test_the_published_features_and_rule_do_not_see_a_tint():
    rgb = core(1)
    tinted = (rgb * (1, 0.95, 0.82)).round().astype(np.uint8)
    plain, warm = (analyzed(image, features=True, method="paper") for image in (rgb, tinted))
    assert [family.family for family in plain.features] == ["scorer", "colour", "location", "baseline"]
    assert len(plain.features[1].names) == 1247
    assert warm.features[3].values[0, :2] == pytest.approx(plain.features[3].values[0, :2], rel=0.1)
    assert warm.score.level == plain.score.level
    assert plain.score.h_score is None


def test_patch_colour_is_measured_only_on_request():
    assert analyzed(core()).features == ()
    assert analyzed(core(), patch_features=True).features[-1].family == "patch_colour"


def test_padding_is_not_tissue():
    for fill in (0, 255, GLASS):
        padded = np.pad(core(1), ((90, 0), (0, 140), (0, 0)), constant_values=fill)
        assert scored(padded).level_score == pytest.approx(scored(core(1)).level_score, abs=0.05)
