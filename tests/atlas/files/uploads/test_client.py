"""`markerlens upload` against a live server."""

import io

import httpx
import pytest
from django.core.management import CommandError, call_command

from atlas.accounts import people
from atlas.errors import MarkerlensError
from atlas.files.uploads import client
from atlas.files.uploads.client import Server, pack
from atlas.models import Blob, Field, TissueImage, User
from tests.support.builders import tiny_png
from tests.support.uploading import core_sheet, run_jobs, table, zipped


@pytest.fixture
def token(transactional_db):
    return people.issue_token(User.objects.create(username="ada", role="curator"), name="test")[1]


@pytest.fixture
def upload(live_server, token, monkeypatch):
    """Runs the command, with a worker that takes its turn whenever the client waits."""
    monkeypatch.setitem(Server.__init__.__kwdefaults__, "pause", lambda _: run_jobs())
    monkeypatch.setenv("MARKERLENS_URL", live_server.url)
    monkeypatch.setenv("MARKERLENS_TOKEN", token)

    def run(*arguments):
        output = io.StringIO()
        try:
            call_command("upload", *map(str, arguments), stdout=output, stderr=output)
        except CommandError as error:
            output.write(f"Error: {error}")
        return output.getvalue()

    return run


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / "sheet.csv"


CORES = {"normal/1.png": tiny_png(1), "cancer/1.png": tiny_png(2), 'cancer/é "2".png': tiny_png(3)}
STUDY = CORES | {"sheet.csv": core_sheet(*CORES), "cancer/private.png": tiny_png(4)}


def stored():
    return {core.name: core.blob.read() for core in TissueImage.objects.current()}


@pytest.mark.parametrize("given", ["study/sheet.csv", "study", "study.zip"])
def test_it_sends_what_the_sheet_names_and_only_once(upload, tmp_path, given):
    write(tmp_path / "study", STUDY)
    write(tmp_path, {"study.zip": zipped(STUDY)})
    first, second = (upload(tmp_path / given) for _ in range(2))
    assert "Sent 3 files; the server already had 0.\nsheet.csv: 3 added" in first
    assert "Sent 0 files; the server already had 3.\nsheet.csv: 3 unchanged" in second
    assert stored() == CORES
    assert Blob.objects.filter(extension="png").count() == 3


def test_a_sheet_may_lie_beside_a_zipped_folder(upload, tmp_path):
    write(tmp_path, {"sheet.csv": core_sheet("a.png"), "scans.zip": zipped({"scans/a.png": tiny_png()})})
    assert "1 added" in upload(tmp_path / "sheet.csv", tmp_path / "scans.zip")


def test_a_dry_run_names_the_bad_rows_and_sends_no_pixels(upload, tmp_path):
    sheet = write(tmp_path, STUDY | {"sheet.csv": core_sheet("normal/1.png", "normal/2.png")})
    output = upload(sheet, "--dry-run")
    assert "line 3, normal/2.png: the file normal/2.png was not found" in output
    assert "Error: 1 failed" in output
    assert not Blob.objects.exists()


def test_without_waiting_the_rows_known_to_be_bad_are_still_named(upload, tmp_path):
    sheet = write(tmp_path, STUDY | {"sheet.csv": core_sheet("normal/1.png", "normal/2.png")})
    output = upload(sheet, "--no-wait")
    assert "the file normal/2.png was not found" in output
    assert "The server is loading them" in output
    assert "Error: 1 failed" in output


def test_a_sheet_alone_with_none_of_its_files_says_that_they_are_missing(upload, tmp_path):
    assert "the file a.png was not found" in upload(write(tmp_path, {"sheet.csv": core_sheet("a.png")}))


def test_nothing_outside_the_sheets_folder_is_sent_unless_the_root_says_so(upload, tmp_path):
    write(tmp_path, {"scans/b.png": tiny_png(2)})
    sheet = write(
        tmp_path / "study", {"a.png": tiny_png(1), "sheet.csv": core_sheet("a.png", "../scans/b.png")}
    )
    assert "leads outside the upload" in upload(sheet)
    assert Blob.objects.filter(extension="png").count() == 1
    upload(sheet, "--root", tmp_path)
    assert stored() == {"a.png": tiny_png(1), "../scans/b.png": tiny_png(2)}


def test_wells_are_not_taken_for_channels_when_a_sheet_picks_some(upload, tmp_path):
    wells = {f"plate_{well}.png": tiny_png(n) for n, well in enumerate(("B1", "C1", "C2"))}
    sheet = write(tmp_path, wells | {"sheet.csv": table(["field"], ["plate_C1.png"], ["plate_C2.png"])})
    assert "2 added" in upload(sheet, "--gene", "G", "--antibody", "Ab")
    assert [field.files.count() for field in Field.objects.all()] == [1, 1]


def test_a_wrong_token_or_address_is_named(upload, live_server, tmp_path):
    sheet = write(tmp_path, STUDY)
    assert "The token is unknown or revoked" in upload(sheet, "--token", "ml_wrong")
    assert "does not start with http" in upload(sheet, "--url", "lab-server")
    assert "not as a Markerlens server does" in upload(sheet, "--url", f"{live_server.url}/elsewhere")


def test_it_rides_out_a_short_outage_and_resumes_after_a_long_one(live_server, token, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "PART_FILES", 1)
    monkeypatch.setattr(client, "PARTS_AT_ONCE", 1)
    manifest = pack([write(tmp_path, STUDY)], root=None, defaults={})

    def send(is_lost):
        server, parts = Server(live_server.url, token, pause=lambda _: None), []

        def break_off(request):
            if request.url.path.endswith("/files/"):
                parts.append(request)
                if is_lost(len(parts)):
                    raise httpx.ConnectError("Connection reset")

        server.http.event_hooks["request"] = [break_off]
        return client.send(server, manifest)

    with pytest.raises(MarkerlensError, match="The same command resumes"):
        send(lambda attempt: attempt > 1)
    receipt = send(lambda attempt: attempt in (1, 2))
    assert (receipt.known, receipt.sent) == (1, 2)
    run_jobs()
    assert stored() == CORES
