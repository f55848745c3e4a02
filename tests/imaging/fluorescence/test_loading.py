import gzip
import io

import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from imaging.fluorescence.loading import load_field
from tests.support.drawn_fields import COLOUR_OF, NUCLEUS_RADIUS, drawn_planes, files_of
from tests.support.image_files import pillow, tiff

PLANES = drawn_planes()
STACK = np.array(list(PLANES.values()))
ORDER = ",".join(PLANES)
NAMES = ["GFP", "DAPI", "Tubulin", "Calreticulin"]
TINTS = {"protein": (0, 1, 0), "nucleus": (0, 0, 1), "microtubules": (1, 0, 0), "er": (1, 1, 0)}
RGB = np.dstack([PLANES[role] for role in ("microtubules", "protein", "nucleus")])
UNNAMED = {
    "ImageJ": tiff(STACK, imagej=True, metadata={"axes": "CYX"}),
    "pages": tiff(STACK, photometric="minisblack"),
    "planar": tiff(STACK, photometric="rgb", planarconfig="separate"),
    "RGBA": pillow(np.moveaxis(STACK, 0, 2)),
}


def tinted(role):
    return PLANES[role][..., None] * np.array(TINTS[role], np.uint8)


def assert_planes(files, roles=tuple(PLANES), *, mean_error=0, **options):
    """That the files give the same planes as one 8-bit PNG per channel."""
    field, expected = load_field(files, **options), load_field(files_of(PLANES)).image.planes
    assert tuple(field.image.planes) == roles
    for role in roles:
        assert np.abs(field.image.planes[role].astype(int) - expected[role]).mean() <= mean_error, role
    return field


@pytest.mark.parametrize(
    "convert",
    [
        lambda plane: plane.astype(np.uint16) * 16,
        lambda plane: plane.astype(np.uint16) * 257,
        lambda plane: plane.astype(np.uint16) * 16 + 32768,
        lambda plane: plane.astype(np.int16) - 100,
        lambda plane: plane.astype(np.uint32) << 20,
        lambda plane: plane / np.float32(255),
        lambda plane: plane * 1e-9,
    ],
    ids=["12 bit", "16 bit", "offset", "signed", "32 bit", "float", "tiny"],
)
def test_bit_depth_gain_and_offset_do_not_show(convert):
    assert_planes(files_of(PLANES, lambda plane: tiff(convert(plane))))


def test_the_format_is_told_by_content():
    assert_planes(files_of(PLANES, lambda plane: io.BytesIO(gzip.compress(tiff(plane).getvalue()))))


@pytest.mark.parametrize(
    ("stream", "order"),
    [
        (tiff(STACK, ome=True, metadata={"axes": "CYX", "Channel": {"Name": NAMES}}), ""),
        (tiff(STACK[::-1], imagej=True, metadata={"axes": "CYX", "Labels": NAMES[::-1]}), ""),
        (tiff(STACK, imagej=True, metadata={"axes": "ZYX"}), ORDER),
    ],
    ids=["OME", "ImageJ labels", "ImageJ slices"],
)
def test_channels_in_one_file(stream, order):
    assert_planes({"a.tif": stream}, channels=order)


@pytest.mark.parametrize("kind", UNNAMED)
def test_unnamed_channels_need_an_order(kind):
    assert_planes({"a.tif": UNNAMED[kind]}, channels=ORDER)
    with pytest.raises(ImageError, match=r"ambiguous.*--channels"):
        load_field({"a.tif": UNNAMED[kind]})


def test_a_yellow_jpeg_is_one_channel(samples):
    for path in sorted((samples / "fields" / "small").glob("*_yellow.png"))[:25]:
        er = np.array(Image.open(path).convert("L"))
        jpeg = pillow(er[..., None] * np.array(TINTS["er"], np.uint8), "JPEG", quality=50)
        field = load_field({"a_blue.png": pillow(er), "a_yellow.jpg": jpeg})
        assert "er" in field.image.planes


def test_numbered_files_go_by_number():
    files = {f"a_ch{number}.png": pillow(plane) for number, plane in zip((1, 2, 9, 10), STACK, strict=True)}
    assert_planes(files, channels=ORDER)


def test_merged_and_brightfield_pictures_are_passed_over():
    assert_planes(files_of(PLANES) | {"a_merge.png": pillow(RGB), "a_DIC.png": pillow(STACK[0])})


def test_tinted_channels():
    assert_planes({f"a_{COLOUR_OF[role]}.png": pillow(tinted(role)) for role in PLANES})
    jpegs = {f"a_{COLOUR_OF[role]}.jpg": pillow(tinted(role), "JPEG", quality=95) for role in PLANES}
    assert_planes(jpegs, mean_error=5)


def test_a_composite_has_the_atlas_s_colours_unless_told_otherwise():
    roles = ("protein", "nucleus", "microtubules")
    assert_planes({"a.png": pillow(RGB)}, roles)
    assert_planes({"a.png": pillow(np.dstack([RGB, np.full_like(STACK[0], 255)]))}, roles)
    assert_planes({"a.png": pillow(RGB[..., [1, 0, 2]])}, roles, channels="protein,microtubules,nucleus")


def test_a_colour_that_shows_only_a_scale_bar_is_absent():
    picture = RGB * np.array([1, 1, 0], np.uint8)
    picture[225:230, 10:70] = 255
    field = assert_planes(
        {"a.jpg": pillow(picture, "JPEG", quality=95)}, ("protein", "microtubules"), mean_error=6
    )
    assert field.image.planes["protein"][225:230, 10:70].max() < 20


@pytest.mark.parametrize(
    ("name", "pixels", "order", "role"),
    [
        ("a.png", PLANES["nucleus"], "", "nucleus"),
        ("a.png", np.dstack([PLANES["nucleus"]] * 3), "", "nucleus"),
        ("a.png", tinted("protein"), "", "protein"),
        ("a_GFP.png", PLANES["protein"], "", "protein"),
        ("a.png", PLANES["protein"], "protein", "protein"),
    ],
)
def test_the_role_of_a_lone_channel(name, pixels, order, role):
    assert_planes({name: pillow(pixels)}, (role,), channels=order)


@pytest.mark.parametrize("depth", [2, 3, 4, 9])
def test_a_z_stack_per_channel_is_projected(depth):
    def stack(plane):
        pages = np.array([plane // share for share in range(depth, 0, -1)])
        return tiff(pages, photometric="rgb" if depth in (3, 4) else "minisblack", planarconfig=None)

    assert assert_planes(files_of(PLANES, stack)).projected_planes == depth


def test_hot_pixels_do_not_set_the_scale():
    hot = np.random.default_rng(0).random(STACK[0].shape) < 1e-3
    assert_planes(
        files_of(PLANES, lambda plane: tiff(np.where(hot, np.uint16(65535), plane))), mean_error=0.5
    )


def test_a_border_of_zeros_is_not_the_camera_s_offset():
    def aligned(plane):
        plane = plane.astype(np.uint16) + 100
        plane[:12] = plane[:, -8:] = 0
        return tiff(plane)

    assert_planes(files_of(PLANES, aligned), mean_error=0.5)


def test_nan_and_infinite_pixels_become_background():
    def spoiled(plane):
        plane = plane.astype(np.float32)
        plane[:10], plane[-1, 0], plane[-1, 1] = np.nan, np.inf, -np.inf
        return tiff(plane)

    assert_planes(files_of(PLANES, spoiled), mean_error=1)


@pytest.mark.parametrize(
    ("name", "stream", "message"),
    [
        (
            "a_red.png",
            pillow(STACK[2, :100]),
            "differ in size.*a_blue.png is 320 x 240, a_red.png is 320 x 100",
        ),
        ("a_red.png", io.BytesIO(), "a_red.png: the file is empty"),
        ("a_red.png", pillow(RGB), "a_red.png is named as one channel, but shows several"),
        ("a_red.png", tiff(STACK, imagej=True, metadata={"axes": "CYX"}), "but shows several"),
        ("a_dapi.png", pillow(STACK[1]), "ambiguous"),
    ],
)
def test_a_bad_channel_file_is_named(name, stream, message):
    with pytest.raises(ImageError, match=message):
        load_field(files_of(PLANES) | {name: stream})


def test_pixel_size_comes_from_the_option_then_the_metadata_then_the_nuclei():
    def size(files, **options):
        field = load_field(files, **options)
        return field.pixel_size, field.pixel_size_source

    calibrated = files_of(PLANES, lambda plane: tiff(plane, ome=True, metadata={"PhysicalSizeX": 0.4}))
    with_dpi = files_of(PLANES, lambda plane: pillow(plane, dpi=(72, 72)))
    assert size(calibrated, pixel_size=0.3) == (0.3, "given")
    assert size(calibrated) == (0.4, "metadata")
    assert size(with_dpi) == (pytest.approx(16 / (2 * NUCLEUS_RADIUS), rel=0.05), "nuclei")
    assert size(files_of({"protein": PLANES["protein"]}))[1] == "assumed"


@pytest.mark.parametrize(
    ("given", "contradicted", "measured_at"),
    [(0.3, False, 0.3), (0.1, True, 0.1), (1.2, True, 1.2), (500, True, 0.5), (0.0005, True, 0.5)],
)
def test_a_pixel_size_that_the_nuclei_contradict(given, contradicted, measured_at):
    field = load_field(files_of(PLANES), pixel_size=given)
    assert (field.pixel_size, field.pixel_size_contradicted) == (given, contradicted)
    assert field.image.pixel_size == pytest.approx(measured_at, rel=0.05)


@pytest.mark.parametrize(
    ("given", "message"), [(0, "above 0"), (-1, "above 0"), (np.nan, "above 0"), (500, "160.0 mm wide")]
)
def test_an_impossible_pixel_size_is_refused(given, message):
    with pytest.raises(ImageError, match=message):
        load_field(files_of({"protein": PLANES["protein"]}), pixel_size=given)
