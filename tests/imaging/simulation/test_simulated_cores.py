import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.simulation.cores import simulate_core
from imaging.simulation.restain import restain, scale_dab
from imaging.simulation.slide import Slide
from tests.imaging.tissue.cores import core, scored


@pytest.mark.parametrize("condition", ["normal", "cancer"])
@pytest.mark.parametrize(
    ("nuclear_share", "location"), [(0.1, "cytoplasmic"), (0.5, "both"), (0.85, "nuclear")]
)
def test_a_simulated_core_scores_as_planted(condition, nuclear_share, location):
    scores = [scored(core(level, nuclear_share, condition)) for level in range(4)]
    assert [score.level_score for score in scores] == pytest.approx([0, 1, 2, 3], abs=0.35)
    assert [score.location for score in scores] == ["", location, location, location]


def test_the_seed_decides_the_anatomy():
    def simulated(seed):
        return simulate_core(condition="normal", level=1, nuclear_share=0, seed=seed, size=128)

    assert np.array_equal(simulated(1), simulated(1))
    assert np.abs(simulated(1).astype(int) - simulated(2)).mean() > 10


def test_a_slide_sets_the_glass_and_the_strength_of_dab():
    def simulated(slide):
        return simulate_core(condition="cancer", level=1.5, nuclear_share=0, seed=1, size=256, slide=slide)

    assert Slide.random(3) == Slide.random(3) != Slide.random(4)
    assert simulated(Slide.random(3))[:8, :8].mean(axis=(0, 1)) == pytest.approx(Slide.random(3).white, abs=1)
    assert scored(simulated(Slide(dab=1.3))).level_score > scored(simulated(Slide())).level_score + 0.2


@pytest.mark.parametrize("wrong", [{"condition": "tumour"}, {"level": 4}, {"nuclear_share": -0.1}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        simulate_core(**{"condition": "normal", "level": 1, "nuclear_share": 0, "seed": 0} | wrong)


def test_scaling_dab_keeps_the_counterstain():
    assert np.abs(scale_dab(core(2), 1).astype(int) - core(2)).max() <= 1
    assert np.abs(scale_dab(core(0), 3).astype(int) - core(0)).mean() < 2
    assert scored(scale_dab(core(2), 0)).level == "not_detected"


@pytest.mark.parametrize(("before", "after", "location"), [(0, 1, "nuclear"), (1, 0, "cytoplasmic")])
def test_restaining_moves_the_dab(before, after, location):
    score = scored(restain(core(1, before), level=2, nuclear_share=after, pixel_size=0.8))
    assert (score.level_score, score.location) == (pytest.approx(2, abs=0.5), location)


def test_glass_cannot_be_restained():
    with pytest.raises(ImageError, match="no tissue"):
        scale_dab(np.full((200, 200, 3), 240, np.uint8), 2)
