import numpy as np
import pytest

from imaging.tissue.cells import BLUE, Cells
from imaging.tissue.grading import grade_core
from imaging.tissue.score import level_from_grades

WEAK, MODERATE, STRONG = 0.2, 0.4, 0.9


def graded(dab, weights=None, *, nucleus_dab=0.0, nuclei_resolved=True):
    dab = np.array(dab, float)
    ones = np.ones(len(dab))
    cells = Cells(np.zeros((len(dab), 2)), BLUE * ones, dab, nucleus_dab * ones, dab, ones, ones)
    return grade_core(cells, ones if weights is None else np.array(weights), nuclei_resolved=nuclei_resolved)


def share_of(percent, dab):
    return [dab] * percent + [0.01] * (100 - percent)


@pytest.mark.parametrize(
    ("percent", "dab", "intensity", "quantity", "level"),
    [
        (0, 0, "negative", "none", "not_detected"),
        (10, WEAK, "weak", "<25%", "not_detected"),
        (50, WEAK, "weak", "75%-25%", "low"),
        (90, WEAK, "weak", ">75%", "low"),
        (10, MODERATE, "moderate", "<25%", "low"),
        (50, MODERATE, "moderate", "75%-25%", "medium"),
        (90, MODERATE, "moderate", ">75%", "medium"),
        (10, STRONG, "strong", "<25%", "medium"),
        (50, STRONG, "strong", "75%-25%", "high"),
        (90, STRONG, "strong", ">75%", "high"),
    ],
)
def test_every_entry_of_the_atlas_table(percent, dab, intensity, quantity, level):
    score = graded(share_of(percent, dab))
    assert (score.intensity, score.quantity, score.level) == (intensity, quantity, level)
    assert level_from_grades(intensity, quantity) == level


def test_h_score_and_stained_share_follow_the_weights():
    score = graded([0, WEAK, MODERATE, STRONG], [4, 3, 2, 1])
    assert score.h_score == pytest.approx(30 + 2 * 20 + 3 * 10)
    assert score.stained_share == pytest.approx(0.6)


def test_probabilities_sum_to_one_and_give_the_score():
    rng = np.random.default_rng(0)
    for scale in np.geomspace(0.001, 3, 30):
        score = graded(rng.exponential(scale, 50), rng.random(50))
        assert score.level_probabilities.min() >= 0
        assert score.level_probabilities.sum() == pytest.approx(1)
        assert score.level_score == pytest.approx(score.level_probabilities @ [0, 1, 2, 3])


def test_the_score_rises_with_intensity_and_with_share():
    assert np.all(np.diff([graded(share_of(50, dab)).level_score for dab in np.linspace(0.02, 1.5, 40)]) > 0)
    assert np.all(
        np.diff([graded(share_of(percent, STRONG)).level_score for percent in (1, 3, 10, 20, 40)]) > 0
    )


def test_location_is_empty_without_stain_or_without_nuclei():
    assert graded(share_of(90, STRONG)).location == "cytoplasmic"
    for score in (graded(share_of(0, 0)), graded(share_of(90, STRONG), nuclei_resolved=False)):
        assert (score.location, score.location_probabilities) == ("", None)
