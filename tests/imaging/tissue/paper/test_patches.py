import numpy as np
import pytest

from imaging.tissue.paper import draw_patches, patch_fractions, protein_channel, select_patches
from tests.imaging.tissue.paper import references
from tests.imaging.tissue.paper.images import flat, stained, tissue


def corners(patches):
    return [(rows.start, columns.start) for rows, columns in patches]


@pytest.mark.parametrize(("shape", "size"), [((301, 263), 32), ((200, 333), 64), ((500, 470), 224)])
def test_the_choice_matches_an_exhaustive_search(shape, size):
    protein = protein_channel(tissue(shape))
    assert corners(select_patches(protein, 81, size)) == references.patch_corners(protein, 81, size)


def test_the_richest_window_comes_first():
    protein = np.zeros((900, 900), np.uint8)
    protein[48:272, 600:824] = 150
    protein[560:784, 80:304] = 255
    assert corners(select_patches(protein, 2)) == [(560, 80), (48, 600)]


def test_the_default_is_81_patches_of_224_px():
    protein = np.zeros((1500, 1500), np.uint8)
    assert [protein[patch].shape for patch in select_patches(protein)] == [(224, 224)] * 81


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 1), [(1, 1)]),
        ((100, 231), [(100, 224)]),
        ((50, 448), [(50, 224)] * 3),
        ((336, 336), [(224, 224)] * 4),
    ],
)
def test_a_small_image_gets_what_fits(shape, expected):
    protein = np.full(shape, 100, np.uint8)
    assert [protein[patch].shape for patch in select_patches(protein)] == expected


def test_sparse_dab_in_tissue_outranks_grey_glass():
    rgb = flat(235, (224, 800))
    rgb[:, 576:] = stained(haematoxylin=60)
    rgb[100:104, 796:] = stained(dab=100)
    assert corners(select_patches(protein_channel(rgb), 1)) == [(0, 576)]


def test_fractions_are_shares_of_area_in_the_order_chosen():
    dab = np.zeros((224, 560))
    dab[:, :224] = 100
    np.testing.assert_allclose(patch_fractions(stained(dab=dab)), [1, 0.5, 0, 0])
    np.testing.assert_allclose(patch_fractions(stained(dab=dab), count=2), [1, 0.5])


def test_haematoxylin_is_not_protein():
    assert not patch_fractions(stained(haematoxylin=np.tile(np.arange(230), (230, 1)))).any()


@pytest.mark.parametrize(
    ("count", "size", "cause"), [(0, 224, "count"), (81, 100, "size"), (81, 0, "size"), (81, 4096, "size")]
)
def test_impossible_settings_are_refused(count, size, cause):
    with pytest.raises(ValueError, match=f"patch {cause}"):
        select_patches(np.zeros((300, 300), np.uint8), count, size)


def test_the_drawing_outlines_the_patches_at_the_smaller_size():
    dab = np.zeros((300, 320))
    dab[40:264, 48:272] = 100
    rgb = stained(dab=dab)
    expected = np.zeros((150, 160), bool)
    expected[20:132, 24:136] = True
    expected[21:131, 25:135] = False
    np.testing.assert_array_equal(draw_patches(rgb, max_side=160)[..., 0] == 0, expected)


def test_drawing_neither_enlarges_nor_marks_the_original():
    rgb = flat(255)
    assert draw_patches(rgb, max_side=1000).shape == rgb.shape
    assert rgb.min() == 255
