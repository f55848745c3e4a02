import io

import numpy as np
import pytest
import tifffile

from imaging.errors import ImageError
from imaging.io import read_image
from tests.support.image_files import pillow, tiff

STACK = np.random.default_rng(0).integers(0, 4096, (7, 4, 20, 30), np.uint16)  # Z, C, Y, X
CHANNELS = STACK[0]
NAMES = ("DAPI", "GFP", "Tubulin", "ER")
GREY = {"photometric": "minisblack"}


def planes_of(picture):
    return np.moveaxis(picture.pixels, 2, 0)


@pytest.mark.parametrize(
    "stream",
    [
        tiff(CHANNELS, **GREY),
        tiff(CHANNELS, **GREY, metadata=None),
        tiff(CHANNELS, **GREY, tile=(16, 16)),
        tiff(CHANNELS, **GREY, planarconfig="separate"),
        tiff(np.moveaxis(CHANNELS, 0, 2), **GREY, planarconfig="contig"),
        tiff(CHANNELS, imagej=True, metadata={"axes": "CYX"}),
        tiff(CHANNELS, ome=True, metadata={"axes": "CYX"}),
    ],
    ids=["shaped", "pages", "tiled", "planar", "interleaved", "ImageJ", "OME"],
)
def test_channels_keep_their_order(stream):
    picture = read_image(stream)
    np.testing.assert_array_equal(planes_of(picture), CHANNELS)
    assert (picture.is_colour, picture.projected_planes) == (False, 1)


@pytest.mark.parametrize(
    "stream",
    [
        tiff(STACK, imagej=True, metadata={"axes": "ZCYX"}),
        tiff(STACK, ome=True, metadata={"axes": "ZCYX"}),
        tiff(STACK.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}),
        tiff(STACK, **GREY),
    ],
    ids=["ImageJ", "OME", "OME by channel", "no axes"],
)
def test_a_z_stack_is_projected_by_its_maximum(stream):
    picture = read_image(stream)
    np.testing.assert_array_equal(planes_of(picture), STACK.max(axis=0))
    assert picture.projected_planes == 7


def test_nan_in_one_plane_does_not_blank_the_projection():
    stack = np.stack([np.full((4, 4), value, np.float32) for value in (np.nan, 2, 1)])
    assert (read_image(tiff(stack, imagej=True, metadata={"axes": "ZYX"})).pixels == 2).all()


def test_the_expected_number_of_channels_settles_what_pages_are():
    slices = tiff(CHANNELS, imagej=True, metadata={"axes": "ZYX"})
    assert read_image(slices).projected_planes == 4
    np.testing.assert_array_equal(planes_of(read_image(slices, channels=4)), CHANNELS)
    assert read_image(tiff(CHANNELS, **GREY), channels=1).projected_planes == 4


def test_a_declared_channel_axis_is_never_projected():
    stream = tiff(CHANNELS, imagej=True, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(planes_of(read_image(stream, channels=1)), CHANNELS)


def test_channel_names():
    ome = tiff(CHANNELS, ome=True, metadata={"axes": "CYX", "Channel": {"Name": list(NAMES)}})
    imagej = tiff(STACK, imagej=True, metadata={"axes": "ZCYX", "Labels": [f"{n}\nnote" for n in NAMES] * 7})
    assert read_image(ome).channel_names == read_image(imagej).channel_names == NAMES


@pytest.mark.parametrize(
    ("options", "microns"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.08}}, 0.08),
        ({"ome": True, "metadata": {"PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm"}}, 0.08),
        ({"imagej": True, "resolution": (12.5, 12.5), "metadata": {"unit": "micron"}}, 0.08),
        ({"imagej": True, "resolution": (12.5, 12.5), "metadata": {"unit": "\\u00B5m"}}, 0.08),
        ({"description": "Aperio|AppMag = 20|MPP = 0.4990", "metadata": None}, 0.499),
        ({"ome": True}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.8}}, None),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"resolution": (300_000, 300_000), "resolutionunit": "inch"}, None),
    ],
)
def test_pixel_size_comes_from_a_microscope_s_metadata(options, microns):
    assert read_image(tiff(CHANNELS[0], **options)).pixel_size == pytest.approx(microns)


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "TIFF"])
def test_dpi_is_no_pixel_size(image_format):
    stream = pillow(np.zeros((8, 8), np.uint8), image_format, dpi=(50_000, 50_000))
    assert read_image(stream).pixel_size is None


def test_a_thumbnail_is_passed_over():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(CHANNELS, **GREY)
        writer.write(CHANNELS[0, ::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(planes_of(read_image(stream)), CHANNELS)


def test_a_time_series_is_refused():
    with pytest.raises(ImageError, match="time series of 7 frames"):
        read_image(tiff(STACK, imagej=True, metadata={"axes": "TCYX"}))


def test_a_grid_of_pages_without_axes_is_refused():
    with pytest.raises(ImageError, match="does not say which axis"):
        read_image(tiff(STACK[:5], **GREY))


def test_several_fields_in_one_file_are_refused():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, ome=True) as writer:
        for field in STACK[:2]:
            writer.write(field, metadata={"axes": "CYX"})
    with pytest.raises(ImageError, match="2 separate images"):
        read_image(stream)
