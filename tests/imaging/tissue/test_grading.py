import numpy as np
import pytest

from imaging.tissue.cells import RAYS, Cells
from imaging.tissue.grading import Staining, choose_compartment, grade_core, measure_staining
from imaging.tissue.options import DEFAULT_THRESHOLDS, default_target
from imaging.tissue.score import level_from_grades

WEAK, MODERATE, STRONG = 0.2, 0.4, 0.9


def graded(dab, *, membrane=(0,) * RAYS, nuclei_resolved=True):
    """Cells with this DAB in their cytoplasm, and each with this on the rays of its membrane."""
    dab, none, rays = np.array(dab, float), np.zeros(len(dab)), np.tile(membrane, (len(dab), 1))
    cells = Cells(np.zeros((len(dab), 2)), rays, rays, none, dab, rays.max(axis=1), rays, dab, none)
    staining = measure_staining(cells, DEFAULT_THRESHOLDS) if nuclei_resolved else None
    return grade_core(
        cells, "cytoplasm", DEFAULT_THRESHOLDS, staining=staining, nuclei=len(dab), epithelium_share=1
    )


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


def test_the_scores_of_known_shares():
    score = graded(np.repeat([0, WEAK, MODERATE, STRONG], [40, 30, 20, 10]))
    assert (score.weak_percent, score.moderate_percent, score.strong_percent) == pytest.approx((30, 20, 10))
    assert (score.positive_percent, score.h_score, score.allred) == pytest.approx((60, 100, 4 + 2))


@pytest.mark.parametrize(
    ("percent", "dab", "allred"),
    [(0, 0, 0), (5, WEAK, 3), (20, STRONG, 6), (50, MODERATE, 6), (90, STRONG, 8)],
)
def test_allred(percent, dab, allred):
    assert graded(share_of(percent, dab)).allred == allred


def test_the_grades_agree_with_the_shares_whatever_the_cells():
    rng = np.random.default_rng(0)
    for _ in range(300):
        count = int(rng.integers(5, 400))
        score = graded(rng.exponential(rng.lognormal(-1.5, 1), count) * (rng.random(count) < rng.random()))
        assert score.level_probabilities.min() >= 0
        assert score.level_probabilities.sum() == pytest.approx(1)
        assert score.level == level_from_grades(score.intensity, score.quantity)
        low, high = {"none": (0, 400 / count + 1), "<25%": (1, 25), "75%-25%": (25, 75), ">75%": (75, 100)}[
            score.quantity
        ]
        assert low - 1e-9 <= score.positive_percent <= high + 1e-9


def test_a_few_cells_decide_nothing():
    assert graded([STRONG] * 3 + [0] * 319).intensity == "negative"
    assert graded([STRONG] * 3 + [WEAK] * 40 + [0] * 279).intensity == "weak"
    assert graded([STRONG] + [WEAK] * 7).level == "low"


@pytest.mark.parametrize(
    ("rays", "dab", "blush", "grade"),
    [
        (0, 0, 0, 0),
        (4, 0.08, 0.3, 0),
        (4, 0.1, 0.1, 1),
        (6, STRONG, 0.3, 1),
        (RAYS, 0.3, 0.2, 2),
        (RAYS, STRONG, 0.3, 3),
    ],
)
def test_the_membrane_grade_goes_by_completeness_and_intensity(rays, dab, blush, grade):
    assert graded([blush] * 50, membrane=[dab] * rays + [0] * (RAYS - rays)).membrane_grade == grade


def test_one_compartment_is_chosen_for_an_antibody():
    nuclear, cytoplasmic, membranous = (
        Staining(0.3, 0.9, 0.2),
        Staining(0.4, 0.2, 0.7),
        Staining(0.4, 0.1, 1.2),
    )
    blush = Staining(0.03, 0.3, 0.4)
    assert choose_compartment([nuclear, blush, blush, blush]) == "nucleus"
    assert choose_compartment([cytoplasmic, blush]) == "cytoplasm"
    assert choose_compartment([membranous, blush]) == "membrane"
    assert choose_compartment([cytoplasmic] * 3 + [nuclear] * 24) == "whole_cell"
    assert choose_compartment([cytoplasmic] + [nuclear] * 24) == "nucleus"


@pytest.mark.parametrize(
    ("target", "tissues"),
    [
        (
            "epithelium",
            "colon; colorectal cancer; small intestine; ovarian cancer; carcinoma in a lymph node; ",
        ),
        ("lymphoid", "lymphoma; Lymph node; tonsil; bone marrow"),
        ("all", "glioma; melanoma; cerebral cortex; testis cancer; skeletal muscle; Ewing sarcoma"),
    ],
)
def test_the_default_target_follows_the_tissue(target, tissues):
    assert {default_target(tissue) for tissue in tissues.split("; ")} == {target}


def test_the_score_rises_with_intensity_and_with_share():
    assert np.all(np.diff([graded(share_of(50, dab)).level_score for dab in np.linspace(0.02, 1.5, 40)]) > 0)
    assert np.all(
        np.diff([graded(share_of(percent, STRONG)).level_score for percent in (1, 3, 10, 20, 40)]) > 0
    )


def test_location_is_empty_without_stain_or_without_nuclei():
    assert graded(share_of(90, STRONG)).location == "cytoplasmic"
    for score in (graded(share_of(0, 0)), graded(share_of(90, STRONG), nuclei_resolved=False)):
        assert (score.location, score.location_probabilities) == ("", None)
