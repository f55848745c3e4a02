import time
from email.utils import formatdate

import pytest

from atlas.errors import AtlasUnavailableError
from atlas.sync.client import TRIES, FetchError, NotFoundError, RateLimiter, atlas_client
from imaging.io import inspect_image
from tests.support.loopback_atlas import (
    LoopbackAtlas,
    compressed,
    cut_off,
    cut_off_silently,
    instead,
    status,
    tiny_images,
    web_page,
)

pytestmark = pytest.mark.django_db

PATH = "/images/7/a.jpg"
BODY = tiny_images("7/a.jpg")


def fetch(atlas, path=PATH):
    with atlas_client() as client:
        return client.fetch([atlas.url + path], inspect_image).data


@pytest.fixture
def elsewhere():
    server = LoopbackAtlas()
    yield server
    server.stop()


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the client asks for, which pass at once."""
    asked = []
    monkeypatch.setattr(RateLimiter, "wait", lambda self, seconds: asked.append(seconds))
    monkeypatch.setattr(RateLimiter, "acquire", lambda self: None)
    return asked


def test_it_says_who_it_is(atlas, settings):
    settings.ATLAS_CONTACT = "lab@example.org"
    assert fetch(atlas) == BODY
    agent = atlas.requests[0].headers["User-Agent"]
    assert agent.startswith("Markerlens/")
    assert "lab@example.org" in agent


@pytest.mark.parametrize(
    "fault",
    [status(500), status(503), cut_off(0), cut_off_silently, web_page, instead(b""), instead(b"junk")],
)
def test_a_passing_fault_is_tried_again(atlas, fault):
    atlas.fail(PATH, fault)
    assert fetch(atlas) == BODY
    assert len(atlas.requests) == 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (status(502), "502 Bad Gateway, in 5 tries"),
        (status(401), "401 Unauthorized"),
        (status(304), "empty file"),
        (cut_off(0), "cut off"),
        (cut_off_silently, "cut off"),
        (web_page, "web page"),
        (instead(b"<html>Log in</html>", "image/jpeg"), "web page"),
        (status(302, Location=PATH), "redirects more than 5 times"),
    ],
)
def test_a_lasting_fault_is_named(atlas, fault, reason):
    atlas.fail(PATH, fault, times=100)
    with pytest.raises(FetchError, match=reason):
        fetch(atlas)


def test_an_absent_file_is_asked_for_once(atlas):
    with pytest.raises(NotFoundError, match="404"):
        fetch(atlas, "/nothing")
    assert len(atlas.requests) == 1


def test_the_pauses_between_tries_double(atlas, waits, monkeypatch):
    monkeypatch.setattr("atlas.sync.client.FIRST_BACKOFF_SECONDS", 1)
    atlas.fail(PATH, status(500), times=TRIES - 1)
    assert fetch(atlas) == BODY
    assert waits == pytest.approx([1, 2, 4, 8], rel=0.25)


@pytest.mark.parametrize("has_etags", [True, False])
def test_a_download_resumes_where_it_was_cut_off_however_often(atlas, has_etags):
    atlas.has_etags = has_etags
    atlas.fail(PATH, cut_off(50), times=100)
    assert fetch(atlas) == BODY
    ranges = [sent.headers["Range"] for sent in atlas.requests]
    assert ranges == [None, *(f"bytes={start}-" for start in range(50, len(BODY), 50))]


def test_a_server_without_ranges_starts_over(atlas):
    atlas.has_ranges = False
    atlas.fail(PATH, cut_off(50))
    assert fetch(atlas) == BODY


def test_two_versions_of_a_file_are_never_spliced(atlas):
    def cut_off_and_change(handler, body):
        atlas.files[PATH] = tiny_images("7/b.jpg")
        cut_off(200)(handler, body)

    atlas.fail(PATH, cut_off_and_change)
    assert fetch(atlas) == tiny_images("7/b.jpg")


def test_a_compressed_body_is_unpacked(atlas):
    atlas.fail(PATH, compressed)
    assert fetch(atlas) == BODY


@pytest.mark.parametrize("fault", [None, compressed])
def test_a_file_past_the_limit_is_refused(atlas, monkeypatch, fault):
    monkeypatch.setattr("atlas.sync.client.MAX_FILE_BYTES", 100)
    atlas.fail(PATH, fault)
    with pytest.raises(FetchError, match="larger than the limit"):
        fetch(atlas)
    assert len(atlas.requests) == 1


def test_a_short_retry_after_is_waited_out(atlas):
    atlas.fail(PATH, status(429, Retry_After="1"))
    assert fetch(atlas) == BODY
    assert atlas.requests[1].time - atlas.requests[0].time >= 0.99


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_stops_every_client(atlas, as_date):
    atlas.fail(
        PATH, status(503, Retry_After=formatdate(time.time() + 3600, usegmt=True) if as_date else "3600")
    )
    for _ in range(2):
        with pytest.raises(AtlasUnavailableError, match="asks for no requests until") as refusal:
            fetch(atlas)
        assert refusal.value.seconds == pytest.approx(3600, abs=60)
    assert len(atlas.requests) == 1


def test_separate_clients_share_one_rate(atlas, settings):
    settings.ATLAS_RATE = 4
    start = time.monotonic()
    for _ in range(4):
        fetch(atlas)
    assert atlas.requests[-1].time - start >= 0.74


def test_a_server_that_is_down_ends_the_sync(atlas):
    atlas.stop()
    with pytest.raises(AtlasUnavailableError, match="cannot be reached"):
        fetch(atlas)


def test_a_redirect_within_the_mirror_is_followed(atlas):
    atlas.fail("/old", status(301, Location=PATH))
    assert fetch(atlas, "/old") == BODY


def test_a_redirect_to_another_host_needs_that_host_configured(atlas, elsewhere, settings):
    settings.ATLAS_URL = atlas.url.replace("//", "//reader:secret@")
    atlas.fail(PATH, status(302, Location=elsewhere.url + PATH), times=2)
    with pytest.raises(FetchError, match="not one of the configured Atlas hosts"):
        fetch(atlas)
    assert not elsewhere.requests

    settings.ATLAS_EXTRA_HOSTS = [elsewhere.url.removeprefix("http://")]
    assert fetch(atlas) == BODY
    assert atlas.requests[-1].headers["Authorization"].startswith("Basic ")
    assert elsewhere.requests[0].headers["Authorization"] is None
