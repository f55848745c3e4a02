"""Archives and files past the limits, paths that try to leave, and text that must stay text."""

import csv
import io
import struct
import tracemalloc
import unicodedata
import zipfile
import zlib

import pytest
from django.core.files.base import ContentFile

from atlas.errors import InputError
from atlas.files.uploads import limits
from atlas.files.uploads.incoming import incoming, unpack
from atlas.models import Blob, TissueImage
from tests.support.builders import score_analysis, tiny_png
from tests.support.uploading import CORE_COLUMNS, core_sheet, table, zipped

A = tiny_png(1)
SHEET = core_sheet("a.png")


def with_listing(archive, offset, layout, value):
    """The archive, with one value changed in each entry of its listing."""
    changed, start = bytearray(archive), 0
    while start := changed.find(b"PK\x01\x02", start) + 1:
        struct.pack_into(layout, changed, start - 1 + offset, value)
    return bytes(changed)


def claiming(size, files):
    return with_listing(zipped(files), 24, "<I", size)


REFUSED_ARCHIVES = {
    "packed too tightly": (claiming(2**30, {"a.png": A}), 413, "200 times its own size"),
    "cut off": (zipped({"a.png": A})[:-30], 400, "damaged or cut-off ZIP"),
    "encrypted": (with_listing(zipped({"a.png": A}), 8, "<H", 1), 400, "password-protected"),
    "bzip2": (zipped({"a.png": A}, zipfile.ZIP_BZIP2), 400, "Deflate"),
    "climbing": (zipped({"../a.png": A}), 400, "leads outside the upload"),
    "climbing later": (zipped({"x/../../a.png": A}), 400, "leads outside the upload"),
    "absolute": (zipped({"/tmp/a.png": A}), 400, "leads outside the upload"),
    "on a drive": (zipped({"C:\\a.png": A}), 400, "leads outside the upload"),
    "a long name": (zipped({"a" * 600: A}), 400, "limit of 500 characters"),
    "a control character": (zipped({"a\n.png": A}), 400, "control character"),
}


@pytest.mark.parametrize(("archive", "status", "message"), REFUSED_ARCHIVES.values(), ids=REFUSED_ARCHIVES)
def test_a_bad_archive_is_refused_from_its_listing(api, archive, status, message):
    response = api.send({"x.zip": archive}, sheet=SHEET)
    assert response.status_code == status
    assert response.json()["error"]["message"].startswith("x.zip")
    assert message in response.json()["error"]["message"]
    assert not Blob.objects.exists()


def test_archives_together_may_not_pass_the_unpacked_size(api):
    response = api.send({f"{n}.zip": claiming(2**28, {f"{n}.png": A}) for n in range(33)}, sheet=SHEET)
    assert response.status_code == 413
    assert "32.zip brings the unpacked size over the limit of 8 GB" in response.json()["error"]["message"]


@pytest.mark.parametrize("files", [11, 200], ids=["counted", "told by the listing's size"])
def test_an_archive_of_too_many_files_is_refused(api, monkeypatch, files):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_FILES", 10)
    response = api.send({"x.zip": zipped({f"{n}.png": "" for n in range(files)})}, sheet=SHEET)
    assert response.status_code == 413
    assert "limit of 10 files" in response.json()["error"]["message"]


def test_a_member_that_understates_its_size_is_never_unpacked_whole(api):
    archive = claiming(1000, {"a.png": A + bytes(60 << 20)})
    assert "a.png is damaged in its ZIP" in api.load({"x.zip": archive}, sheet=SHEET)["items"][0]["reason"]
    (member,) = unpack([incoming(ContentFile(archive, "x.zip"))])
    tracemalloc.start()
    with pytest.raises(InputError):
        member.open()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 << 20


def test_a_file_past_the_limits_fails_its_row_alone(api, monkeypatch):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    vast = A[:12] + header + struct.pack(">I", zlib.crc32(header)) + A[33:]
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1 << 20)
    files = {"a.png": A, "vast.png": vast, "heavy.png": A + bytes(1 << 20), "inner.png": zipped({"a.png": A})}
    batch = api.load({"x.zip": zipped(files)}, sheet=core_sheet(*files))
    assert [item["reason"] for item in batch["items"]] == [
        "",
        "vast.png: the image is 60,000 x 60,000 px; the limit is 10,000 px a side",
        "heavy.png: the file is larger than the limit of 1 MB",
        "inner.png: the file is not a JPEG, PNG or TIFF image; export it as one of these",
    ]
    assert Blob.objects.exclude(extension="sheet").count() == 1


@pytest.mark.parametrize(
    ("sheet", "message"),
    [(lambda: b"image\n" + b"a\n" * 100_001, "100,000 rows"), (lambda: bytes(33 << 20), "32 MB for a sheet")],
)
def test_a_sheet_past_the_limits_is_refused(api, sheet, message):
    response = api.send({"a.png": A}, sheet=sheet())
    assert response.status_code == 413
    assert message in response.json()["error"]["message"]


def test_a_request_past_the_limits_is_refused(api, settings):
    for path, kind, size in (
        ("uploads/", "multipart/form-data; boundary=x", 5 << 30),
        ("screens/", "application/json", 1 << 30),
    ):
        unread = api.generic("POST", path, b"x", kind, CONTENT_LENGTH=str(size))
        assert (unread.status_code, unread.json()["error"]["code"]) == (413, "over_limit")
    settings.DATA_UPLOAD_MAX_NUMBER_FILES = 2
    assert api.send({"a.png": A, "b.png": A}, sheet=SHEET).status_code == 413


def test_more_files_than_a_process_may_have_open_fit_one_request(api):
    files = {f"{n}.png": A for n in range(1100)}
    assert api.send(files, sheet=core_sheet("7.png"), dry_run=True).json()["counts"] == {"valid": 1}


def test_a_sheet_cannot_reach_a_file_of_the_server(api, tmp_path):
    (tmp_path / "a.png").write_bytes(tiny_png(9))
    sheet = core_sheet(str(tmp_path / "a.png"), "../" * 12 + str(tmp_path / "a.png"), "..\\a.png", "C:/a.png")
    for rows in (
        api.load({"a.png": A}, sheet=sheet)["items"],
        api.send(sheet=sheet, dry_run=True).json()["rows"],
    ):
        assert ["leads outside the upload" in row["reason"] for row in rows] == [True] * 4
    assert not TissueImage.objects.exists()


def test_a_link_in_an_archive_is_not_followed(api, tmp_path):
    (tmp_path / "a.png").write_bytes(A)
    link = zipfile.ZipInfo("a.png")
    link.external_attr = 0o120777 << 16
    batch = api.load({"x.zip": zipped({link: str(tmp_path / "a.png")})}, sheet=SHEET)
    assert "not a JPEG, PNG or TIFF" in batch["items"][0]["reason"]


def test_accents_match_however_the_archive_spells_them(api):
    unmarked = with_listing(zipped({unicodedata.normalize("NFD", "côlon.png"): A}), 8, "<H", 0)
    unmarked = unmarked[:6] + b"\0\0" + unmarked[8:]
    assert api.load({"x.zip": unmarked}, sheet=core_sheet("côlon.png"))["counts"] == {"added": 1}


@pytest.mark.parametrize(
    "text", ["<img src=x onerror=alert(1)>", "=SUM(A1)", "@cmd", "Müller 試料", "../a\\b", 'a,"b";c']
)
def test_names_stay_text(api, text):
    image = text.replace("../", "").replace("\\", "") + ".png"
    sheet = table((*CORE_COLUMNS, "cohort"), (image, text, text, "cancer", "colorectal cancer", text, text))
    assert api.load({"x.zip": zipped({image: A})}, sheet=sheet)["counts"] == {"added": 1}
    score_analysis(TissueImage.objects.get().analysis, level=2)

    (core,) = api.rows("cores/", gene=text, cohort=text, patient=text)
    assert (core["name"], core["patient"], core["antibody"]["proteins"][0]["name"]) == (image, text, text)
    shown = f"'{text}" if text[0] in "=@" else text
    for name in ("cores", "patients", "proteins"):
        (row,) = csv.DictReader(io.StringIO(api.download(f"exports/{name}.csv").decode()))
        assert {
            row[column] for column in ("gene", "name", "cohort", "patient", "antibody") if column in row
        } == {shown}
