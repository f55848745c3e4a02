import numpy as np
import pytest
from PIL import Image
from scipy import integrate, stats

from imaging.tissue.paper.patch_count import search_patch_count
from imaging.tissue.paper.patch_count_plot import plot_patch_count_search

THREE_LEVELS = ("low", "medium", "high")


def cohort(images=8):
    """Simulated fractions in which only patches 32 to 81 depend on the level."""
    random = np.random.default_rng(0)
    fractions = random.normal(0.5, 0.02, (3, images, 201))
    fractions[..., 31:81] += np.array([-0.3, 0, 0.3])[:, None, None]
    return list(fractions.reshape(-1, 201)), [level for level in THREE_LEVELS for _ in range(images)]


def test_the_search_finds_where_the_informative_patches_end():
    search = search_patch_count(*cohort())
    assert search.counts == tuple(range(11, 202, 10))
    assert search.best_count == 81


@pytest.mark.parametrize("shapes", [(4, 9, 30), (0.02, 0.3, 3)], ids=["bell-shaped", "mostly empty"])
def test_fits_and_distances_match_scipy(shapes):
    random = np.random.default_rng(1)
    fractions = [random.gamma(shape, 0.05 / shape**0.5, 201).clip(0, 1) for shape in shapes for _ in range(4)]
    row = search_patch_count(fractions, np.repeat(THREE_LEVELS, 4)).rows()[4]

    fits = {}
    for level, pooled in zip(THREE_LEVELS, np.array(fractions)[:, :51].reshape(3, -1), strict=True):
        fits[level] = stats.gamma(row[f"gamma_shape_{level}"], scale=row[f"gamma_scale_{level}"])
        assert fits[level].stats() == pytest.approx((pooled.mean(), pooled.var()))
    expected = {
        f"distance_{lower}_{higher}": area_between(fits[lower], fits[higher])
        for lower, higher in [("low", "medium"), ("low", "high"), ("medium", "high")]
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert row["patch_count"] == 51
    assert row["summed_distance"] == pytest.approx(sum(expected.values()), rel=1e-3)


def area_between(first, second):
    grid = np.geomspace(1e-9, 20, 20_000)
    return integrate.trapezoid(abs(first.cdf(grid) - second.cdf(grid)), grid)


def test_constant_levels_lie_their_difference_apart_and_a_tie_takes_the_fewest_patches():
    fractions = [np.full(5, value) for value in (0, 0, 0.25, 0.25, 1, 1)]
    search = search_patch_count(fractions, np.repeat(["not_detected", "low", "high"], 2))
    np.testing.assert_allclose(search.distances[0, 0], [0.25, 1, 0.75], atol=1e-5)
    assert search.best_count == 11


def test_proteins_are_drawn_with_all_their_images():
    fractions = [np.full(201, value) for value in (0.1, 0.3, 0.5, 0.7, 0.9, 0.9)]
    levels, groups = ["low"] * 4 + ["high"] * 2, ["A", "A", "B", "B", "A", "C"]
    search = search_patch_count(fractions, levels, groups, proteins_per_level=1, repeats=20)
    assert set((search.shapes * search.scales)[..., 0].round(6).flat) == {0.2, 0.6}


def test_the_seed_fixes_the_draw():
    first, again, other = (
        search_patch_count(*cohort(), proteins_per_level=3, seed=seed) for seed in (1, 1, 2)
    )
    assert first.rows() == again.rows() != other.rows()
    assert first.rows()[0]["summed_distance_sd"] > 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"levels": ["low", "low", "low", "high"]}, "Too few images of level high"),
        ({"fractions": [], "levels": []}, "found none"),
        ({"groups": ["A"]}, "4 images but 1 groups"),
        ({"fractions": [[52.0]] * 4}, "from 0 to 1"),
        ({"fractions": [[np.nan]] * 4}, "from 0 to 1"),
        ({"fractions": [[]] * 4}, "one or more"),
        ({"repeats": 0}, "at least 1"),
    ],
)
def test_unusable_input_is_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        search_patch_count(**{"fractions": [[0.5]] * 4, "levels": ["low", "low", "high", "high"]} | changes)


def test_the_plot_names_the_best_count_and_every_pair(tmp_path):
    search = search_patch_count(*cohort())
    plot_patch_count_search(search, tmp_path / "search.svg")
    plot_patch_count_search(search, tmp_path / "search.png")
    drawing = (tmp_path / "search.svg").read_text()
    assert all(
        text in drawing for text in ("at 81 patches", "Low to medium", "Low to high", "Medium to high")
    )
    assert Image.open(tmp_path / "search.png").format == "PNG"
