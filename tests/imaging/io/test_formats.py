import gzip
import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from imaging.io import ImageHeader, inspect_image, looks_like_image, read_image, strip_ending
from imaging.io.formats import FORMATS
from tests.support.image_files import pillow, tiff

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (20, 30), np.uint8)
RGB = RANDOM.integers(0, 256, (20, 30, 3), np.uint8)
SEEDED = settings(derandomize=True, deadline=None, database=None)


def png_of_rows(rows, *, width, bits, chunk_bytes=50):
    """A greyscale PNG whose filtered rows, each led by its filter's number, are the given bytes."""
    packed = zlib.compress(rows.tobytes())
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, len(rows), bits, 0, 0, 0, 0),
        *(b"IDAT" + packed[start : start + chunk_bytes] for start in range(0, len(packed), chunk_bytes)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@SEEDED
@given(
    filters=st.lists(st.sampled_from([0, 1, 2, 3, 4, 4, 4]), min_size=1, max_size=12),
    width=st.integers(1, 60),
    bits=st.sampled_from([8, 16]),
    spread=st.sampled_from([3, 256]),
    seed=st.integers(0, 99),
)
def test_grey_png_equals_libpng_under_any_row_filters(filters, width, bits, spread, seed):
    rows = np.random.default_rng(seed).integers(0, spread, (len(filters), 1 + width * bits // 8), np.uint8)
    rows[:, 0] = filters
    data = png_of_rows(rows, width=width, bits=bits)
    np.testing.assert_array_equal(
        read_image(io.BytesIO(data)).pixels[..., 0], imagecodecs.png_decode(data), strict=True
    )


def test_real_channels_equal_pillow(samples):
    for path in sorted((samples / "fields" / "small").glob("*.png"))[:12]:
        with path.open("rb") as stream:
            np.testing.assert_array_equal(read_image(stream).pixels[..., 0], Image.open(path))


@SEEDED
@given(
    plane=arrays(st.sampled_from(["u1", "u2", "i2", "u4", "f4", "f8"]), array_shapes(min_dims=2, max_dims=2)),
    compression=st.sampled_from([None, "lzw", "zlib", "packbits"]),
    byteorder=st.sampled_from("<>"),
    bigtiff=st.booleans(),
    gzipped=st.booleans(),
)
def test_tiff_keeps_every_value(plane, compression, byteorder, bigtiff, gzipped):
    stream = tiff(plane, compression=compression, byteorder=byteorder, bigtiff=bigtiff, metadata=None)
    if gzipped:
        stream = io.BytesIO(gzip.compress(stream.getvalue()))
    np.testing.assert_array_equal(read_image(stream).pixels[..., 0], plane, strict=True)


@pytest.mark.parametrize(
    ("stream", "header"),
    [
        (pillow(GREY), ImageHeader("PNG", ".png", 30, 20)),
        (pillow(RGB, "JPEG"), ImageHeader("JPEG", ".jpg", 30, 20)),
        (tiff(RGB), ImageHeader("TIFF", ".tif", 30, 20)),
    ],
)
def test_the_header_comes_from_the_content_and_leaves_the_stream_rewound(stream, header):
    assert inspect_image(stream) == header
    assert stream.tell() == 0


def test_sixteen_bit_colour_png_keeps_its_depth():
    deep = RGB.astype(np.uint16) * 200
    picture = read_image(io.BytesIO(imagecodecs.png_encode(deep)))
    assert picture.is_colour
    np.testing.assert_array_equal(picture.pixels, deep)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_a_palette_is_looked_up(image_format):
    image = Image.fromarray(RGB).quantize(16)
    np.testing.assert_array_equal(read_image(pillow(image, image_format)).pixels, image.convert("RGB"))


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_one_bit_is_black_and_white(image_format):
    np.testing.assert_array_equal(
        read_image(pillow(GREY > 99, image_format)).pixels[..., 0], (GREY > 99) * 255
    )


def test_the_alpha_of_a_grey_png_is_no_channel():
    picture = read_image(pillow(np.dstack([GREY, np.full_like(GREY, 255)])))
    np.testing.assert_array_equal(picture.pixels, GREY[..., None])


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(image_format):
    image = Image.new("RGB", (16, 16), (200, 100, 50)).convert("CMYK")
    np.testing.assert_allclose(read_image(pillow(image, image_format)).pixels[8, 8], (200, 100, 50), atol=3)


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_equals_pillow(progressive):
    stream = pillow(RGB, "JPEG", progressive=progressive)
    picture = read_image(stream)
    assert picture.is_lossy
    np.testing.assert_allclose(picture.pixels, Image.open(stream), atol=2)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("no-ending", pillow(GREY).getvalue(), True),
        ("packed.gz", gzip.compress(tiff(GREY).getvalue()), True),
        ("DAMAGED.PNG", b"", True),
        ("vendor.czi", b"ZISRAWFILE", True),
        ("notes.txt", b"plate 1", False),
        ("table.tsv.gz", gzip.compress(b"gene\tlevel"), False),
        ("._field.png", b"\0\x05\x16\x07\0\x02\0\0", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images_are_told_from_other_files(name, content, expected):
    assert looks_like_image(name, io.BytesIO(content)) is expected


@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row.name)
def test_every_ending_of_a_format_is_known_and_stripped_whole(row):
    assert inspect_image(pillow(RGB, row.name)).extension in row.endings
    for ending in row.endings:
        for name in (f"a.1{ending}", f"a.1{ending.upper()}.gz"):
            assert looks_like_image(name, io.BytesIO())
            assert strip_ending(name) == "a.1"
