import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.tissue.paper import balance_white, protein_channel, unmix
from tests.imaging.tissue.paper.images import UNIT_STAINS, flat, noise, stained, tissue


def test_amounts_are_the_rounded_least_squares_solution():
    rgb = noise((60, 70, 3))
    exact = np.linalg.lstsq(UNIT_STAINS.T, 255.0 - rgb.reshape(-1, 3).T)[0].reshape(2, 60, 70)
    np.testing.assert_allclose(unmix(rgb), exact.clip(0, 255), atol=0.51)


def test_known_amounts_come_back_within_the_rounding_of_the_pixels():
    haematoxylin, dab = np.mgrid[0:110, 0:110]
    np.testing.assert_allclose(
        unmix(stained(haematoxylin=haematoxylin, dab=dab)), [haematoxylin, dab], atol=2
    )


def test_white_has_no_stain():
    assert not np.any(unmix(flat(255)))


def test_a_pixel_reads_the_same_whatever_else_is_in_the_image():
    faint = stained(dab=np.full((10, 10), 40))
    beside_strong = np.hstack([faint, stained(dab=np.full((10, 10), 200))])
    np.testing.assert_array_equal(unmix(beside_strong)[1][:, :10], unmix(faint)[1])


def test_the_callers_image_stays_writable():
    rgb = tissue((20, 20))
    unmix(rgb)
    assert rgb.flags.writeable


@pytest.mark.parametrize(
    "pixels",
    [noise((9, 9)), noise((9, 9, 4)), noise((0, 9, 3)), np.zeros((9, 9, 3)), np.zeros((9, 9, 3), np.uint16)],
)
def test_anything_but_rgb_bytes_is_refused(pixels):
    with pytest.raises(ImageError, match="Expected 8-bit RGB"):
        unmix(pixels)


@pytest.mark.parametrize(
    ("colour", "is_protein"),
    [
        ((240, 240, 240), False),
        ((0, 0, 0), False),
        ((7, 5, 3), False),
        ((25, 5, 0), True),
        ((200, 180, 165), True),
    ],
    ids=["glass", "padding", "padding after JPEG", "darkest DAB", "faint DAB"],
)
def test_the_protein_channel_keeps_only_dab(colour, is_protein):
    rgb = flat(colour)
    assert unmix(rgb)[1].all()
    np.testing.assert_array_equal(protein_channel(rgb), unmix(rgb)[1] * is_protein)


def test_balancing_undoes_a_tint():
    transmitted = tissue((80, 80)) / 255
    cream = np.array([228, 222, 200])
    neutral, tinted = (np.rint(transmitted * white).astype(np.uint8) for white in (240, cream))
    np.testing.assert_allclose(balance_white(tinted, cream), neutral, atol=1)
