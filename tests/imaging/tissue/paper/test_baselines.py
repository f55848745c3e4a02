from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from imaging.feature_set import FeatureSet
from imaging.tissue.paper import fit_gaussian_baseline, measure_core, paper_level_probabilities
from imaging.tissue.paper.baselines import BASELINE_NAMES, baseline_features
from tests.imaging.tissue.paper.images import flat, stained


def stored(images):
    """The baseline family of images given as (intensity, patch fractions)."""
    rows = [baseline_features(np.full((2, 2), value, np.uint8), np.array(parts)) for value, parts in images]
    return FeatureSet("baseline", 1, BASELINE_NAMES, np.array(rows, np.float32))


def striped(percent, dab=100):
    """One patch with DAB in this share of its rows."""
    return stained(dab=np.tile(dab * (np.arange(100)[:, None] < percent), (1, 50)))


def test_features_of_a_known_image():
    baseline = measure_core(striped(29, dab=80))[2]
    measured = {name: value for name, value in zip(baseline.names, baseline.values[0], strict=True) if value}
    assert measured.pop("protein_intensity") == pytest.approx(80, abs=1)
    assert measured == pytest.approx({"protein_fraction_mean": 0.29, "patches_with_29_percent_protein": 1})


@pytest.mark.parametrize(("percent", "level"), [(0, 1), (51, 1), (52, 2), (67, 2), (68, 3), (100, 3)])
def test_the_published_thresholds(percent, level):
    np.testing.assert_array_equal(paper_level_probabilities(striped(percent)), np.eye(4)[level])


def test_patches_vote():
    dab = np.zeros((224, 560))
    dab[:, :250] = 100
    np.testing.assert_array_equal(paper_level_probabilities(stained(dab=dab)), [0, 0.5, 0.25, 0.25])


def test_fraction_gaussians_are_those_of_the_pooled_patches_and_meet_at_the_thresholds():
    random = np.random.default_rng(0)
    truth = {"low": (0.3, 0.06), "medium": (0.55, 0.1), "high": (0.8, 0.04)}
    patches = {level: random.normal(*fit, (20, 81)).clip(0, 1) for level, fit in truth.items()}
    features = stored((50, image) for images in patches.values() for image in images)
    baseline = fit_gaussian_baseline(features, np.repeat(list(truth), 20), statistic="protein_fraction")

    fits = [stats.norm.fit(images.ravel()) for images in patches.values()]
    np.testing.assert_allclose([(fit.mean, fit.stdev) for fit in baseline.gaussians], fits, rtol=1e-5)
    for threshold, lower, upper in zip(baseline.thresholds, fits, fits[1:], strict=False):
        assert lower[0] < threshold < upper[0]
        assert stats.norm.pdf(threshold, *lower) == pytest.approx(stats.norm.pdf(threshold, *upper), rel=1e-4)

    unseen = stored([(50, [0.1, 0.2, 0.55, 0.9]), (50, [1.0])])
    np.testing.assert_allclose(baseline.probabilities(unseen), [[0, 0.5, 0.25, 0.25], [0, 0, 0, 1]])
    assert baseline.predict(unseen) == ["low", "high"]


def fit_intensities(**intensities):
    features = stored((value, [0.5]) for values in intensities.values() for value in values)
    levels = [level for level, values in intensities.items() for _ in values]
    return fit_gaussian_baseline(features, levels, statistic="intensity")


def test_equal_spreads_meet_halfway():
    baseline = fit_intensities(not_detected=[20, 30], low=[40, 50], medium=[70, 80], high=[120, 130])
    assert baseline.thresholds == pytest.approx([35, 60, 100])
    unseen = stored((value, [0.5]) for value in (0, 36, 99, 255))
    assert baseline.predict(unseen) == ["not_detected", "low", "medium", "high"]


def test_levels_are_ordered_by_what_they_measure():
    baseline = fit_intensities(low=[90, 100], high=[30, 40])
    assert baseline.predict(stored([(20, [0.5]), (120, [0.5])])) == ["high", "low"]


@pytest.mark.parametrize(("high", "threshold"), [([2, 102], 51), ([49, 51], 50)])
def test_gaussians_that_do_not_cross_between_their_means_split_halfway(high, threshold):
    assert fit_intensities(low=[49, 51], high=high).thresholds == pytest.approx([threshold])


def test_a_level_of_identical_blank_images_still_fits():
    baseline = fit_intensities(not_detected=[0, 0], high=[90, 110])
    assert baseline.predict(stored([(0, [0.0]), (80, [0.9])])) == ["not_detected", "high"]


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        (["low", "low", "low", "high"], "Too few images of level high: 1"),
        (["low"] * 4, "at least two levels are needed; found low"),
        (["low", "low", "strong", "strong"], "Unknown level 'strong'"),
        (["low", "high"], "4 images but 2 levels"),
    ],
)
def test_unusable_labels_are_named(levels, cause):
    with pytest.raises(ValueError, match=cause):
        fit_gaussian_baseline(stored([(50, [0.5])] * 4), levels, statistic="intensity")


def test_columns_are_found_by_name():
    features = stored([(30, [0.5]), (120, [0.5])])
    reversed_columns = replace(features, names=features.names[::-1], values=features.values[:, ::-1])
    assert fit_intensities(low=[20, 40], high=[90, 110]).predict(reversed_columns) == ["low", "high"]


def test_the_wrong_family_or_statistic_is_refused():
    colour, _, baseline = measure_core(flat(200))
    with pytest.raises(ValueError, match='not "colour"'):
        fit_gaussian_baseline(colour, ["low"], statistic="intensity")
    with pytest.raises(ValueError, match="protein_fraction or intensity"):
        fit_gaussian_baseline(baseline, ["low"], statistic="hue")
