import gzip
import io
import os
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from imaging.errors import ImageError
from imaging.io import MAX_SIDE, ImageTooLargeError, formats, inspect_image, read_image
from tests.support.image_files import pillow, tiff

STACK = np.random.default_rng(0).integers(0, 256, (2, 3, 24, 32), np.uint8)
GREY, RGB = STACK[0, 0], np.moveaxis(STACK[0], 0, 2)
FILES = {
    "grey PNG": pillow(GREY).getvalue(),
    "colour PNG": pillow(RGB).getvalue(),
    "JPEG": pillow(RGB, "JPEG").getvalue(),
    "progressive JPEG": pillow(RGB, "JPEG", progressive=True).getvalue(),
    "TIFF": tiff(GREY).getvalue(),
    "LZW TIFF": pillow(RGB, "TIFF", compression="tiff_lzw").getvalue(),
    "tiled TIFF": tiff(GREY, tile=(16, 16), compression="zlib").getvalue(),
    "TIFF pages": tiff(STACK[0], photometric="minisblack", metadata=None, compression="zlib").getvalue(),
    "ImageJ TIFF": tiff(STACK, imagej=True, metadata={"axes": "ZCYX", "unit": "um"}).getvalue(),
    "OME-TIFF": tiff(STACK, ome=True, metadata={"axes": "ZCYX", "UUID": "0"}).getvalue(),
    "gzipped TIFF": gzip.compress(tiff(GREY).getvalue(), mtime=0),
}
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def pixels_of(data):
    return read_image(io.BytesIO(data)).pixels


def with_size(data, side):
    """The file, with only its header changed to claim this width and height."""
    if data.startswith(b"\x89PNG"):
        header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    if data.startswith(b"\xff\xd8"):
        start = data.index(b"\xff\xc0") + 5
        return data[:start] + struct.pack(">HH", side, side) + data[start + 4 :]
    stream = io.BytesIO(data)
    with tifffile.TiffFile(stream) as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(side)
    return stream.getvalue()


@pytest.mark.parametrize("read", [inspect_image, read_image])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (b"<html>Not found</html>", "not a JPEG, PNG or TIFF"),
        (pillow(GREY, "BMP").getvalue(), "not a JPEG, PNG or TIFF"),
        (tiff(GREY.astype(np.complex64)).getvalue(), "neither integers nor real"),
    ],
    ids=["empty", "gzipped nothing", "web page", "BMP", "complex"],
)
def test_what_cannot_be_read_is_named(read, data, message):
    with pytest.raises(ImageError, match=message):
        read(io.BytesIO(data))


@pytest.mark.parametrize("kind", FILES)
def test_half_a_file_is_found_without_decoding(kind):
    with pytest.raises(ImageError, match="cut off"):
        inspect_image(io.BytesIO(FILES[kind][: len(FILES[kind]) // 2]))


@pytest.mark.parametrize("kind", FILES)
def test_a_file_cut_anywhere_is_refused_or_loses_nothing(kind):
    data = FILES[kind]
    whole = pixels_of(data)
    for length in range(1, len(data), 7):
        try:
            pixels = pixels_of(data[:length])
        except ImageError:
            continue
        np.testing.assert_array_equal(pixels, whole, err_msg=f"cut at {length} of {len(data)} bytes")


@pytest.mark.parametrize("kind", FILES)
@SEEDED
@given(changes=st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=4))
def test_changed_bytes_give_an_image_within_the_limits_or_an_image_error(kind, changes):
    data = bytearray(FILES[kind])
    for place, value in changes:
        data[int(place**3 * len(data))] = value  # Mostly in the header.
    try:
        pixels = pixels_of(data)
    except ImageError:
        return
    assert pixels.ndim == 3
    assert 0 < min(pixels.shape) <= max(pixels.shape) <= MAX_SIDE


@pytest.mark.parametrize("kind", ["grey PNG", "colour PNG"])
def test_a_changed_pixel_byte_in_a_png_is_noticed(kind):
    data = bytearray(FILES[kind])
    data[len(data) // 2] ^= 1
    with pytest.raises(ImageError, match="damaged"):
        pixels_of(data)


@pytest.mark.parametrize("kind", ["grey PNG", "colour PNG", "TIFF"])
def test_fewer_pixels_than_the_header_claims_are_refused(kind):
    with pytest.raises(ImageError, match="damaged or cut off"):
        pixels_of(with_size(FILES[kind], 100))


@pytest.mark.parametrize("kind", ["grey PNG", "JPEG", "TIFF"])
def test_an_image_past_the_limit_is_refused_before_it_takes_memory(kind, tmp_path):
    path = tmp_path / "huge"
    path.write_bytes(with_size(FILES[kind], 60_000))
    os.truncate(path, 10**8)
    tracemalloc.start()
    with path.open("rb") as stream, pytest.raises(ImageTooLargeError, match="the limit is 10,000 px a side"):
        read_image(stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_the_largest_side_is_read():
    assert read_image(pillow(np.zeros((1, MAX_SIDE), np.uint8))).pixels.shape == (1, MAX_SIDE, 1)


def test_too_many_channels_are_refused():
    with pytest.raises(ImageTooLargeError, match="17 channels"):
        inspect_image(tiff(np.zeros((17, 8, 8), np.uint8), imagej=True, metadata={"axes": "CYX"}))


def test_a_small_file_that_unpacks_to_gigabytes_is_refused():
    tile = zlib.compress(bytes(8 * 1024 * 1024))
    stream = tiff(
        (tile for _ in range(200)),
        shape=(2, 10_000, 10_000),
        dtype="f8",
        tile=(1024, 1024),
        compression="zlib",
    )
    with pytest.raises(ImageTooLargeError, match=r"takes 1\.5 GB; the limit is 1 GB"):
        inspect_image(stream)


def test_gzip_stops_unpacking_at_the_limit(monkeypatch):
    monkeypatch.setattr(formats, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(ImageTooLargeError, match="unpacks to over 1 MB"):
        pixels_of(gzip.compress(FILES["TIFF"] + bytes(2**21)))


def test_entities_in_ome_metadata_do_not_read_files(tmp_path):
    (tmp_path / "other.txt").write_text("private")
    description = tifffile.TiffFile(io.BytesIO(FILES["OME-TIFF"])).ome_metadata
    declaration = f'<!DOCTYPE OME [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]><OME'
    description = description.replace("<OME", declaration, 1).replace(
        "<Channel", '<Channel Name="&other;"', 1
    )
    with pytest.raises(ImageError, match="damaged") as caught:
        read_image(tiff(GREY, description=description, metadata=None))
    assert "private" not in str(caught.value)
