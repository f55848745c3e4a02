import numpy as np
import pytest

from imaging.planes import Pyramid
from imaging.simulation.slide import Slide
from imaging.tissue.section import survey_section
from imaging.tissue.stains import absorbance, unmix
from tests.imaging.tissue.cores import PIXEL_SIZE, SIZE, core, scanned, scored


def test_absorbance_is_the_logarithm_of_white_over_light():
    light = absorbance(np.array([[[200, 100, 20]]], np.uint8), np.array([200, 200, 200]))
    assert light.density[0, 0] == pytest.approx((0 + np.log10(2) + 1) / 3)
    assert light.warmth[0, 0] == pytest.approx(1)


@pytest.mark.parametrize(("haematoxylin", "dab"), [(0, 0), (0.4, 0), (0, 0.2), (0, 0.9), (0.3, 0.3)])
def test_unmixing_returns_the_amounts_that_were_mixed(haematoxylin, dab):
    rgb = scanned(np.full((4, 4), haematoxylin), np.full((4, 4), dab))
    stains = unmix(absorbance(rgb, np.array(Slide().white)), blueness=0.41)
    assert stains.haematoxylin.mean() == pytest.approx(haematoxylin, abs=0.02)
    assert stains.dab.mean() == pytest.approx(dab, abs=0.02)


@pytest.mark.parametrize("colour", [(20, 20, 60), (45, 35, 80), (70, 70, 110), (10, 10, 30)])
def test_the_darkest_haematoxylin_holds_no_dab(colour):
    light = absorbance(np.full((1, 1, 3), colour, np.uint8), np.full(3, 240))
    assert unmix(light, blueness=0.4).dab[0, 0] < 0.01


def test_a_heavy_counterstain_is_not_detected():
    heavy = (243 * (core(0) / 243) ** 4).clip(0, 255).astype(np.uint8)
    assert scored(heavy).level == "not_detected"


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.95, 0.85), (0.88, 0.9, 1), (0.6, 0.6, 0.6)])
def test_the_white_point_is_found_on_glass_and_in_a_crop(tint):
    rgb = (core(2) * tint).round().astype(np.uint8)
    middle = slice(SIZE // 4, -SIZE // 4)
    for image in (rgb, rgb[middle, middle]):
        section = survey_section(Pyramid(np.ascontiguousarray(image)), pixel_size=PIXEL_SIZE)
        assert section.white == pytest.approx(243 * np.array(tint), abs=2)
