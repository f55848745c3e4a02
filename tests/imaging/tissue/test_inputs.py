import io

import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from imaging.io import ImageTooLargeError, Picture
from imaging.tissue.analysis import analyze_core
from imaging.tissue.loading import to_rgb
from tests.imaging.tissue.cores import GLASS, analyzed, core, scored
from tests.support.image_files import pillow, tiff


def with_alpha(rgb, alpha):
    return np.dstack([rgb, np.broadcast_to(alpha, rgb.shape[:2]).astype(np.uint8)])


def cut_out(rgb):
    """Glass made transparent, with black left under it."""
    glass = rgb.min(axis=2) > GLASS - 6
    return with_alpha(rgb * ~glass[..., None], 255 * ~glass)


WRITERS = {
    "png": pillow,
    "jpeg": lambda rgb: pillow(rgb, "JPEG", quality=90),
    "rgba": lambda rgb: pillow(with_alpha(rgb, 255)),
    "cut out": lambda rgb: pillow(cut_out(rgb)),
    "palette": lambda rgb: pillow(Image.fromarray(rgb).quantize(256)),
    "16 bit": lambda rgb: tiff(rgb.astype(np.uint16) * 257, photometric="rgb"),
    "12 bits in 16": lambda rgb: tiff(rgb.astype(np.uint16) * 16, photometric="rgb"),
    "float": lambda rgb: tiff(rgb / np.float32(255), photometric="rgb"),
    "planar": lambda rgb: tiff(np.moveaxis(rgb, 2, 0), photometric="rgb", planarconfig="separate"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_of_file_scores_alike(kind):
    score = analyze_core(WRITERS[kind](core()), pixel_size=0.8).score
    assert score.level_score == pytest.approx(scored(core()).level_score, abs=0.15)
    assert score.location == "cytoplasmic"


def test_infinite_pixels_are_white_and_missing_ones_black():
    pixels = np.float32([0.2, np.inf, -np.inf, np.nan]).reshape(1, 4, 1).repeat(3, axis=2)
    assert to_rgb(Picture(pixels, is_colour=True))[0, :, 0].tolist() == [51, 255, 0, 0]


def test_an_image_of_nothing_but_nan_is_blank():
    stream = tiff(np.full((100, 100, 3), np.nan, np.float32), photometric="rgb")
    assert "blank" in analyze_core(stream).unusable_reason


def test_pixel_size_is_read_from_metadata_unless_given():
    metadata = {"PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75}
    stream = tiff(core(), photometric="rgb", ome=True, metadata=metadata)
    result = analyze_core(stream)
    assert (result.pixel_size, result.pixel_size_source) == (0.75, "metadata")
    assert analyze_core(stream, pixel_size=0.9).pixel_size == 0.9


UNUSABLE = {
    "grey": (lambda: core()[..., 1], "greyscale"),
    "grey saved as colour": (lambda: core()[..., [1, 1, 1]], "greyscale"),
    "fluorescence": (lambda: (GLASS - core(0).clip(0, GLASS)) * np.uint8([0, 1, 1]), "fluorescence"),
    "eosin": (lambda: (core(0)[..., 1:2] / GLASS) ** [0.3, 2, 0.7] * GLASS, "eosin"),
    "blank": (lambda: np.full((400, 400, 3), GLASS), "blank"),
    "glass": (lambda: np.random.default_rng(0).normal(240, 2, (400, 400, 3)), "no tissue"),
    "tiny": (lambda: core()[250:280, 250:280], "too small"),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_what_cannot_be_scored_is_unusable_with_the_reason(kind):
    make, reason = UNUSABLE[kind]
    result = analyzed(make().clip(0, 255).astype(np.uint8), features=True)
    assert reason in result.unusable_reason
    assert (result.score, result.features) == (None, ())


def test_a_whole_slide_is_refused_and_pointed_to_the_manual():
    with pytest.raises(ImageTooLargeError, match=r"10,001 x 64 px.*docs/qupath\.md"):
        analyze_core(pillow(np.zeros((64, 10_001, 3), np.uint8)))


def test_a_file_that_is_no_image_fails():
    with pytest.raises(ImageError):
        analyze_core(io.BytesIO(b"image,gene\n"))


@pytest.mark.parametrize("pixel_size", [0, -1, float("nan"), float("inf")])
def test_an_impossible_pixel_size_fails(pixel_size):
    with pytest.raises(ImageError, match="microns"):
        analyzed(core(), pixel_size=pixel_size)


@pytest.mark.parametrize("pixel_size", [0.01, 20])
def test_a_far_wrong_pixel_size_gives_no_location(pixel_size):
    result = analyzed(core(), pixel_size=pixel_size, features=True, overlays=True)
    assert result.unusable_reason or result.score.location == ""
