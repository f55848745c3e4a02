from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from imaging.tissue.paper.colour import (
    COLOUR_NAMES,
    coherence_vector,
    colour_features,
    correlogram,
    distinct_colours,
)
from tests.imaging.tissue.paper import references
from tests.imaging.tissue.paper.images import clouds, flat, noise, tissue

BROWN = (150, 100, 60)


def named(rgb):
    return dict(zip(COLOUR_NAMES, colour_features(rgb), strict=True))


def nonzero(rgb, prefix):
    return {name: value for name, value in named(rgb).items() if name.startswith(prefix) and value}


def assert_matches_reference(rgb):
    np.testing.assert_allclose(colour_features(rgb), references.colour_features(rgb), rtol=1e-7, atol=1e-10)


def test_the_families_have_the_published_sizes():
    sizes = Counter(name.partition("_")[0] for name in set(COLOUR_NAMES))
    assert sizes == {"histogram": 1012, "moment": 33, "coherence": 54, "correlogram": 128, "curve": 20}


@pytest.mark.parametrize(
    "rgb",
    [
        tissue((230, 197)),
        noise((300, 301, 3)),
        noise((2, 5, 3)),
        noise((90, 90, 3)) // 51 * 51,
        np.dstack([255 * clouds((200, 150), seed, sigma=7) for seed in range(3)]).astype(np.uint8),
    ],
    ids=["tissue", "noise", "tiny", "on bin edges", "large regions"],
)
def test_every_feature_matches_the_reference(rgb):
    assert_matches_reference(rgb)


@pytest.mark.parametrize("name", ["atlas-cores/55449_A_1_1.jpg", "her2-cores/3_a1f1510c.jpg"])
def test_real_tissue_matches_the_reference(samples, name):
    assert_matches_reference(np.asarray(Image.open(samples / "tissue" / name))[1200:1900, 1200:2000])


def test_the_palette_counts_every_colour_once():
    rgb = tissue((120, 130))
    colours, counts = distinct_colours(rgb)
    order = np.lexsort(colours.T[::-1])
    np.testing.assert_equal(
        (colours[order], counts[order]), np.unique(rgb.reshape(-1, 3), axis=0, return_counts=True)
    )


@settings(deadline=None, max_examples=150)
@given(st.integers(1, 70), st.integers(1, 70), st.floats(0.25, 0.75), st.integers(1, 3), st.integers(0, 999))
def test_tangled_regions_of_any_shape_match_the_reference(height, width, density, grain, seed):
    maze = ndimage.uniform_filter(noise((height, width), seed), grain) < 255 * density
    rgb = np.where(maze[..., None], flat(BROWN, maze.shape), flat(240, maze.shape))
    np.testing.assert_allclose(coherence_vector(rgb), references.coherence(rgb))
    np.testing.assert_allclose(correlogram(rgb), references.correlogram(rgb))


def test_one_colour_fills_one_bin_of_each_space():
    assert nonzero(flat(BROWN), "histogram") == {"histogram_r4_g3_b1": 1, "histogram_h01_s3_v2": 1}


def test_one_colour_has_no_spread():
    spreads = ("variance", "skewness", "kurtosis", "correlation")
    assert not any(value for name, value in named(flat(BROWN)).items() if name.endswith(spreads))


def test_moments_of_a_quarter_white_image():
    rgb = flat(0, (40, 40))
    rgb[:10] = 255
    features = named(rgb)
    moments = [features[f"moment_green_{kind}"] for kind in ("mean", "variance", "skewness", "kurtosis")]
    assert moments == pytest.approx([1 / 4, 3 / 16, 2 / np.sqrt(3), -2 / 3])
    assert features["moment_red_blue_correlation"] == pytest.approx(1)


def test_hues_either_side_of_red_average_to_red():
    rgb = flat((240, 40, 0))
    rgb[:20] = (240, 0, 40)
    features = named(rgb)
    assert features["moment_hue_sine"] == pytest.approx(0)
    assert features["moment_hue_cosine"] == pytest.approx(np.cos(np.deg2rad(10)))


@pytest.mark.parametrize(("length", "kind"), [(299, "incoherent"), (300, "coherent")])
def test_a_diagonal_line_is_coherent_from_300_px(length, kind):
    rgb = flat(255, (310, 310))
    rgb[np.arange(length), np.arange(length)] = 0
    assert nonzero(rgb, "coherence_r0") == {f"coherence_r0_g0_b0_{kind}": length / 310**2}


def test_no_pixel_of_a_chessboard_matches_at_an_odd_distance():
    rgb = flat(0, (20, 20))
    rgb[np.indices((20, 20)).sum(axis=0) % 2 == 1] = 255
    assert nonzero(rgb, "correlogram") == {}
    assert list(nonzero(flat(0), "correlogram").values()) == [1, 1]


def test_the_curve_drops_at_the_saturation_of_the_brown():
    rgb = flat((100, 110, 190))
    rgb[:10] = (200, 170, 140)
    assert list(colour_features(rgb)[-20:]) == [0.25] * 10 + [0] * 10
