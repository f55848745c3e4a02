import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from imaging.tissue.paper import (
    draw_patches,
    measure_core,
    paper_level_probabilities,
    protein_channel,
    select_patches,
)
from imaging.tissue.paper.location import location_features
from tests.imaging.tissue.paper import references
from tests.imaging.tissue.paper.images import flat, noise, tissue


def values_by_family(rgb, **options):
    return {features.family: features.values[0] for features in measure_core(rgb, **options)}


def test_each_family_is_one_named_row():
    families = measure_core(tissue((300, 300)), patch_colour=True)
    sizes = {"colour": 1247, "location": 136, "baseline": 103, "patch_colour": 1247}
    assert {features.family: len(features.names) for features in families} == sizes
    assert len({name for features in families for name in features.names}) == sum(sizes.values())
    for features in families:
        assert features.values.shape == (1, len(features.names))
        assert features.values.dtype == np.float32


def test_patch_colour_is_measured_only_on_request():
    assert list(values_by_family(flat(200))) == ["colour", "location", "baseline"]


def test_patch_families_are_means_over_the_chosen_patches():
    rgb = tissue((200, 260))
    windows = [rgb[patch] for patch in select_patches(protein_channel(rgb), 5, 64)]
    measured = values_by_family(rgb, patch_colour=True, patch_count=5, patch_size=64)
    colour = np.mean([references.colour_features(window) for window in windows], axis=0)
    location = np.mean([location_features([window])[0] for window in windows], axis=0)
    np.testing.assert_allclose(measured["patch_colour"], colour, 1e-5, 1e-9)
    np.testing.assert_allclose(measured["location"], location, 1e-5, 1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 2), (7, 9), (223, 225), (400, 400)])
@pytest.mark.parametrize("colour", [0, 255, (150, 100, 60), None], ids=["black", "blank", "brown", "noise"])
def test_degenerate_images_give_finite_results(shape, colour):
    rgb = noise((*shape, 3)) if colour is None else flat(colour, shape)
    assert all(np.isfinite(values).all() for values in values_by_family(rgb, patch_colour=True).values())
    assert paper_level_probabilities(rgb).sum() == pytest.approx(1)
    assert max(draw_patches(rgb, max_side=50).shape[:2]) == min(50, max(shape))


def test_a_view_of_an_image_measures_like_a_copy():
    view = np.dstack([tissue((260, 300)), noise((260, 300))])[::-1, :, :3]
    np.testing.assert_equal(values_by_family(view), values_by_family(view.copy()))


@pytest.mark.parametrize("kind", ["tissue", "noise"])
def test_memory_stays_under_200_mb_for_a_3000_px_core(kind):
    rgb = noise((3000, 3000, 3)) if kind == "noise" else np.tile(tissue((500, 500)), (6, 6, 1))
    measure_core(rgb[:9, :9])
    tracemalloc.start()
    measure_core(rgb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_the_analysis_path_imports_no_heavy_library():
    program = "import sys, imaging.tissue.paper; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"matplotlib", "sklearn", "skimage", "scipy.stats", "scipy.special"} & set(modules)


def test_protein_fraction_rises_with_her2_grade(samples):
    fractions = []
    for path in sorted((samples / "tissue/her2-cores").glob("*.jpg")):
        baseline = measure_core(np.asarray(Image.open(path).reduce(2)))[2]
        fractions.append(baseline.values[0, baseline.names.index("protein_fraction_mean")])
    assert len(fractions) == 4
    assert np.all(np.diff(fractions) > 0)
