import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from screening.statistics import inference

p_lists = st.lists(st.floats(1e-12, 1), min_size=1, max_size=30).map(np.array)


@settings(derandomize=True, deadline=None)
@given(p_lists, st.integers(0, 20))
def test_q_values_are_scipys_with_the_untested_as_one(p, untested):
    expected = stats.false_discovery_control([*p, *[1] * untested])[: len(p)]
    q = inference.q_values(np.append(p, np.nan), family=len(p) + untested)
    np.testing.assert_allclose(q, [*expected, np.nan])


@settings(derandomize=True, deadline=None)
@given(p_lists, p_lists)
def test_simes_is_the_smallest_q_value_of_each_group(first, second):
    labels = np.array([2] * len(first) + [0] * len(second) + [0, 1])
    combined = inference.simes(np.array([*first, *second, np.nan, np.nan]), labels, 3)
    expected = [stats.false_discovery_control(p).min() for p in (second, first)]
    np.testing.assert_allclose(combined, [expected[0], np.nan, expected[1]])


@pytest.mark.parametrize("true_effect", [0, 0.5, -0.5])
def test_the_margin_test_holds_its_level_up_to_the_margin(true_effect):
    changes = np.random.default_rng(0).normal(true_effect, 0.4, (20_000, 6))
    p = inference.margin_p(changes.mean(axis=1), stats.sem(changes, axis=1), np.array(5), 0.5)
    assert (p <= 0.05).mean() == pytest.approx(0.05 if true_effect else 0, abs=0.005)


@pytest.mark.parametrize("margin", [0, 0.1, 0.5])
def test_the_smallest_significant_effect_just_reaches_alpha(margin):
    se, df, alpha = np.array([0.05, 0.3, 1]), np.array([3, 13, 60]), np.array([0.05, 0.0125, 0.05])
    effect = inference.smallest_significant_effect(se, df, margin, alpha)
    assert (inference.margin_p(effect, se, df, margin) <= alpha * (1 + 1e-9)).all()
    assert (inference.margin_p(effect * 0.99, se, df, margin) > alpha).all()


def test_moderated_variances_recover_the_prior_and_spare_an_outlier():
    random = np.random.default_rng(0)
    true = 0.2 * 8 / random.chisquare(8, 20_000)
    variance = np.append(true * random.chisquare(5, len(true)) / 5, 30)
    moderated, df = inference.moderate_variances(variance, np.full(len(variance), 5.0))
    assert np.median(df) == pytest.approx(5 + 8, abs=1)
    assert np.log(moderated[:-1] / true).std() < 0.7 * np.log(variance[:-1] / true).std()
    assert (moderated[-1], df[-1]) == (30, 5)


def test_few_comparisons_are_not_pooled():
    variance, df = np.linspace(0.1, 1, 49), np.full(49, 5.0)
    np.testing.assert_array_equal(inference.moderate_variances(variance, df), (variance, df))
    assert inference.between_slide_sd(variance, variance / 10, max_sd=0.5, max_effect=3) == 0


@pytest.mark.parametrize(
    ("slides", "changed_share", "expected"),
    [(0, 0.1, 0), (0.3, 0.1, 0.3), (0.3, 0.2, 0.3), (0.3, 1, 0), (0.7, 0, 0.5)],
)
def test_slide_scatter_is_measured_on_the_unchanged(slides, changed_share, expected):
    random = np.random.default_rng(0)
    effect = random.normal(0, np.hypot(slides, 0.1), 2000) + 2 * (random.random(2000) < changed_share)
    measured = inference.between_slide_sd(effect, np.full(2000, 0.1), max_sd=0.5, max_effect=3)
    assert measured == pytest.approx(expected, abs=0.04)
