import io

import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from imaging.io import encode_labels, read_labels
from tests.support.image_files import pillow, tiff

LABELS = np.array([[0, 1, 1], [255, 256, 65535]], np.uint16)


def test_written_labels_are_sixteen_bit_to_another_reader():
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode_labels(LABELS))), LABELS, strict=True)


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 1), (300, 517)])
def test_labels_of_any_shape_and_run_length_survive(shape):
    random = np.random.default_rng(0)
    runs = np.repeat(random.choice([0, 1, 2, 257, 65535], 4000), random.geometric(0.01, 4000))
    labels = np.resize(runs, shape)
    labels[2::3] = labels[1:-1:3]
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode_labels(labels))), labels)


@pytest.mark.parametrize("label", [-1, 65536])
def test_labels_that_do_not_fit_are_not_written(label):
    with pytest.raises(ValueError, match="between 0 and 65,535"):
        encode_labels(np.array([[label]]))


@pytest.mark.parametrize("dtype", ["u2", "i4", "u4", "f4"])
def test_tiff_labels(dtype):
    np.testing.assert_array_equal(read_labels(tiff(LABELS.astype(dtype))), LABELS)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_a_palette_s_indices_are_the_labels(image_format):
    image = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    image.putpalette([9, 9, 9] * 256)
    assert read_labels(pillow(image, image_format)).tolist() == [[0, 1, 2]]


def test_each_colour_is_a_label():
    (labels,) = read_labels(pillow(np.array([[[0, 0, 0], [9, 0, 0], [0, 9, 0], [9, 0, 0]]], np.uint8)))
    assert 0 == labels[0] < labels[1] == labels[3] != labels[2]


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (pillow(np.zeros((8, 8), np.uint8), "JPEG"), "JPEG blurs"),
        (tiff(np.full((8, 8), 0.5, np.float32)), "whole numbers"),
        (tiff(np.full((8, 8), np.nan, np.float32)), "whole numbers"),
        (tiff(np.full((8, 8), -1, np.int16)), "negative"),
        (tiff(np.zeros((2, 8, 8), np.uint8)), "several planes"),
    ],
)
def test_what_is_no_label_image_is_refused(stream, message):
    with pytest.raises(ImageError, match=message):
        read_labels(stream)
