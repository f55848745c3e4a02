import numpy as np
import pytest
from PIL import Image
from skimage import measure

from imaging.haralick import STATISTICS, haralick_statistics
from imaging.tissue.paper import unmix
from imaging.tissue.paper.location import (
    LOCATION_NAMES,
    binary_pattern_histogram,
    colocalisation,
    cooccurrence,
    joint_histogram,
    location_features,
    wavelet_energies,
)
from tests.imaging.tissue.paper import references
from tests.imaging.tissue.paper.images import clouds, flat, noise, stained, tissue

TEXTURES = pytest.mark.parametrize(
    "image",
    [(255 * clouds((224, 224))).astype(np.uint8), noise((37, 90)), noise((3, 4))],
    ids=["clouds", "odd noise", "tiny"],
)
STRIPES = np.tile(np.array([0, 255], np.uint8), (64, 32))


def named(rgb):
    return dict(zip(LOCATION_NAMES, location_features([rgb])[0], strict=True))


@TEXTURES
def test_haralick_matches_mahotas(image):
    np.testing.assert_allclose(
        haralick_statistics(cooccurrence(image)), references.haralick(image), atol=1e-9
    )


@TEXTURES
def test_wavelets_match_pywavelets(image):
    np.testing.assert_allclose(wavelet_energies(image), references.wavelet_energies(image), 1e-4, 1e-3)


@TEXTURES
def test_binary_patterns_match_the_reference(image):
    np.testing.assert_allclose(binary_pattern_histogram(image), references.binary_patterns(image))


def test_colocalisation_matches_the_reference_patch_by_patch():
    stains = [unmix(tissue((100, 120), seed))[::-1] for seed in range(3)]
    measured = colocalisation(np.array([joint_histogram(*pair) for pair in stains]))
    np.testing.assert_allclose(measured, [references.colocalisation(*pair) for pair in stains])


def assert_matches_reference(rgb):
    haematoxylin, dab = unmix(rgb)
    top = max((int(np.quantile(dab, 0.99, method="inverted_cdf")) // 4 + 1) * 4, 48)
    stretched = np.rint(dab * np.float32(255 / top)).clip(0, 255).astype(np.uint8)
    halved = np.floor(measure.block_reduce(stretched, 2, np.mean) + 0.5).astype(np.uint8)
    quartered = np.rint(measure.block_reduce(stretched, 4, np.mean)).astype(np.uint8)
    texture = np.array([references.haralick(image) for image in (stretched, halved, quartered)])
    expected = [
        texture.mean(axis=1),
        np.ptp(texture, axis=1),
        references.wavelet_energies(stretched),
        references.binary_patterns(stretched),
        references.colocalisation(dab, haematoxylin),
    ]
    np.testing.assert_allclose(location_features([rgb])[0], np.concatenate(expected, axis=None), 1e-4, 1e-9)


def test_a_whole_patch_matches_the_reference():
    assert_matches_reference(tissue((224, 224)))


def test_a_real_patch_matches_the_reference(samples):
    assert_matches_reference(np.asarray(Image.open(samples / "tissue/ki67/34_3.png"))[:224, :224])


def test_vertical_stripes_have_contrast_in_every_direction_but_down():
    statistics = dict(zip(STATISTICS, haralick_statistics(cooccurrence(STRIPES)).T, strict=True))
    assert statistics["contrast"] == pytest.approx([31**2, 31**2, 0, 31**2])
    assert statistics["correlation"] == pytest.approx([-1, -1, 1, -1])
    assert statistics["entropy"] == pytest.approx([1, 1, 1, 1])


def test_the_finest_stripes_fill_one_wavelet_band():
    expected = np.zeros((5, 3))
    expected[0, 1] = 255
    np.testing.assert_allclose(wavelet_energies(STRIPES), expected, atol=1e-3)


def test_stripes_have_two_binary_patterns():
    patterns = {
        name: share for name, share in named(stained(dab=STRIPES // 2)).items() if "lbp" in name and share
    }
    assert patterns == {"lbp_00010001": 0.5, "lbp_11111111": 0.5}


def test_a_flat_patch_has_no_texture_and_no_relation():
    features = named(flat((150, 100, 60)))
    assert features["haralick_angular_second_moment_mean_scale_1"] == 1
    for name in ("haralick_entropy_mean_scale_1", "wavelet_level_1_diagonal", "dab_haematoxylin_correlation"):
        assert features[name] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("nuclear", "overlap", "correlation"), [(True, 1, 1), (False, 0, -1)])
def test_nuclear_and_cytoplasmic_stain_are_opposites(nuclear, overlap, correlation):
    nuclei = (np.indices((96, 96)) % 16 < 8).all(axis=0)
    features = named(stained(haematoxylin=90 * nuclei, dab=70 * (nuclei == nuclear)))
    assert features["haematoxylin_area"] == 0.25
    assert features["dab_area_on_haematoxylin"] == features["dab_amount_on_haematoxylin"] == overlap
    assert features["dab_haematoxylin_correlation"] == pytest.approx(correlation)
    assert features["dab_haematoxylin_mutual_information"] == pytest.approx(2 - 0.75 * np.log2(3))


def test_texture_barely_depends_on_the_strength_of_the_stain():
    weak, strong = (named(stained(dab=strength * clouds((224, 224)))) for strength in (100, 200))
    for name in (
        "haralick_variance_mean_scale_1",
        "haralick_contrast_mean_scale_4",
        "wavelet_level_3_vertical",
    ):
        assert weak[name] == pytest.approx(strong[name], rel=0.1)


def test_haralick_patterns_and_overlap_ignore_a_quarter_turn():
    rgb = tissue((224, 224))
    keep = ["wavelet" not in name for name in LOCATION_NAMES]
    upright, turned = location_features([rgb, np.rot90(rgb)])[:, keep]
    np.testing.assert_allclose(turned, upright, atol=1e-9)
