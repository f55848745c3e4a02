import io
from itertools import product

import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.simulation.cores import simulate_core
from imaging.tissue.loading import load_section
from imaging.tissue.options import DEFAULT_THRESHOLDS
from imaging.tissue.teaching import (
    Control,
    Stroke,
    TypeSurvey,
    fit_correction,
    propose_thresholds,
    survey_types,
)
from imaging.tissue.tissue_types import FEATURES, map_types
from imaging.vocabulary import INTENSITIES
from tests.support.image_files import pillow

LOOKS = np.random.default_rng(0).normal(size=(5, FEATURES))


def banded(answers, *, seed, looks=range(5)):
    """An image of 400 px with upright bands of 80 px, each with a look and the network's answer for it."""
    band = np.tile(np.arange(100) // 20, 100)
    features = LOOKS[list(looks)][band] + np.random.default_rng(seed).normal(0, 0.3, (len(band), FEATURES))
    values = np.column_stack([4 * np.eye(4)[answers][band], features])
    return TypeSurvey(values, np.ones((100, 100), bool), np.array([400, 400]))


def down(band, tissue_type, *, length=200):
    return Stroke(tissue_type, 10, [(80 * band + 40, 100), (80 * band + 40, 100 + length)])


def types_by_band(survey, correction):
    """0 for a band of which under 95% has one type."""
    counts = [np.bincount(band.ravel()) for band in np.hsplit(survey.type_map(correction), 5)]
    return [int(count.argmax()) if count.max() > 0.95 * count.sum() else 0 for count in counts]


def test_one_stroke_of_one_type_mends_its_kind_of_tissue_here_and_on_another_core_and_no_other():
    painted, other = banded([0, 0, 1, 2, 3], seed=1), banded([3, 2, 1, 0, 0], seed=2, looks=range(4, -1, -1))
    correction = fit_correction([(painted, [down(1, "stroma")])])
    assert types_by_band(painted, ()) == [1, 1, 2, 3, 4]
    assert types_by_band(painted, correction) == [1, 2, 2, 3, 4]
    assert types_by_band(other, correction) == [4, 3, 2, 2, 1]


def test_a_stroke_wins_where_all_that_the_network_calls_one_type_is_wrong():
    survey = banded([2, 2, 2, 1, 1], seed=1, looks=[0, 0, 0, 1, 1])
    correction = fit_correction([(survey, [down(1, "epithelium")])])
    assert types_by_band(survey, correction) == [1, 1, 1, 2, 2]


def test_a_short_stroke_of_one_type_counts_beside_much_paint_of_another():
    survey = banded([0, 0, 0, 1, 1], seed=1)
    broad = Stroke("epithelium", 36, [(40, 0), (40, 400)])
    correction = fit_correction([(survey, [broad, down(1, "immune", length=80)])])
    assert types_by_band(survey, correction) == [1, 3, 1, 2, 2]


def test_a_later_stroke_paints_over_an_earlier_one():
    survey = banded([0, 0, 1, 2, 3], seed=1)
    correction = fit_correction([(survey, [down(1, "stroma"), down(1, "other")])])
    assert types_by_band(survey, correction) == [1, 4, 2, 3, 4]


def test_a_core_with_no_strokes_keeps_tissue_that_the_painted_core_lacks():
    painted = banded([0, 0, 0, 0, 0], seed=1, looks=[0, 0, 0, 1, 1])
    other = banded([0, 0, 0, 0, 0], seed=2, looks=[2, 2, 3, 3, 4])
    other.values[:, 4:] += 0.6 * (LOOKS[1] - LOOKS[0])
    strokes = [down(3, "stroma")]
    assert types_by_band(other, fit_correction([(painted, strokes)])) != [1] * 5
    assert types_by_band(other, fit_correction([(painted, strokes), (other, [])])) == [1] * 5


def test_strokes_off_the_tissue_are_refused():
    with pytest.raises(ImageError, match="miss the tissue"):
        fit_correction([(banded([0] * 5, seed=1), [Stroke("stroma", 5, [(-50, -50)])])])


@pytest.mark.parametrize("pixel_size", [0.8, 2.4])
def test_the_preview_is_what_the_scorer_then_maps(pixel_size):
    rgb = simulate_core(condition="cancer", level=2, nuclear_share=0, seed=1, size=384, pixel_size=pixel_size)
    section = load_section(io.BytesIO(pillow(rgb[:, :320]).getvalue()), pixel_size)
    survey = survey_types(section)
    correction = fit_correction([(survey, [Stroke("other", 8, [(150, 150), (190, 220)])])])
    assert np.mean(survey.type_map(correction) != survey.type_map(())) > 0.02
    assert np.mean(survey.type_map(correction) != map_types(section, correction)) < 0.002


def test_on_real_cores_strokes_carry_over_to_the_same_tissue_and_spare_another(samples):
    """The network never calls kidney tubules "other", so all that follows is taught."""
    painted, kidney, lymphoid = (
        survey_types(
            load_section(io.BytesIO((samples / f"tissue/atlas-cores/{name}.jpg").read_bytes()), 0.33)
        )
        for name in ("140923_A_9_5", "26236_A_9_5", "55449_A_1_2")
    )
    tubules = [
        Stroke("other", 30, line) for line in ([(600, 1100), (2000, 1450)], [(900, 2300), (2300, 2100)])
    ]
    correction = fit_correction([(painted, tubules), (lymphoid, [])])
    shares = [np.mean(one.type_map(correction)[one.tissue] == 4) for one in (painted, kidney, lymphoid)]
    assert np.mean(kidney.type_map(())[kidney.tissue] == 4) < 0.1
    assert shares[0] > 0.5
    assert shares[1] > 0.35
    assert shares[2] < 0.1


def controls(**typical):
    """Controls whose cells all have about this DAB."""
    return [Control(f"{name}.png", name, np.full(500, dab)) for name, dab in typical.items()]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"negative": 0.08}, (0.092, 0.3, 0.53)),
        ({"negative": 0.0}, (0.05, 0.3, 0.53)),
        ({"negative": 0.4}, (0.46, 0.529, 0.608)),
        ({"negative": 0.06, "weak": 0.1, "moderate": 0.4, "strong": 0.9}, (0.069, 0.2, 0.6)),
        ({"strong": 1.5}, (0.13, 0.3, 0.53)),
        ({"strong": 0.345}, (0.13, 0.261, 0.3)),
        ({"weak": 0.4}, (0.13, 0.46, 0.53)),
        ({"weak": 0.092}, (0.08, 0.3, 0.53)),
    ],
)
def test_thresholds_of_known_controls(given, expected):
    assert propose_thresholds(controls(**given), (0.13, 0.3, 0.53)) == pytest.approx(expected, abs=0.0011)


def test_any_controls_are_refused_or_else_lie_between_their_thresholds():
    accepted = 0
    for amounts in product((None, 0.02, 0.07, 0.1, 0.107, 0.25, 0.5, 1.6), repeat=4):
        given = {name: dab for name, dab in zip(INTENSITIES, amounts, strict=True) if dab}
        try:
            thresholds = propose_thresholds(controls(**given), DEFAULT_THRESHOLDS)
        except ImageError:
            continue
        accepted += 1
        assert 0 < thresholds[0] < thresholds[1] < thresholds[2], given
        assert [INTENSITIES[np.searchsorted(thresholds, dab, "right")] for dab in given.values()] == list(
            given
        )
    assert accepted > 150


def test_a_few_specks_do_not_decide_a_negative_and_unstained_cells_do_not_decide_a_positive():
    negative = Control("n", "negative", np.repeat([0.08, 0.9], [997, 3]))
    sparse = Control("s", "strong", np.repeat([0.02, 0.46], [900, 100]))
    assert propose_thresholds([negative, sparse], (0.13, 0.3, 0.53)) == (0.092, 0.3, 0.4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"weak": 0.5, "strong": 0.3},
            r"contradict.*strong.png is marked strong.*\(0.30\).*weak.png \(0.50\)",
        ),
        ({"negative": 0.2, "moderate": 0.2}, "contradict each other"),
        ({"negative": 0.9}, "negative.png is marked negative, but some of its cells are strongly stained"),
        ({"strong": 0.02}, "strong.png is marked strong, but it has almost no DAB"),
    ],
)
def test_impossible_controls_are_named(given, message):
    with pytest.raises(ImageError, match=message):
        propose_thresholds(controls(**given), DEFAULT_THRESHOLDS)
