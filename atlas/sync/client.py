"""Fetches files from the Atlas: politely, with retries, and only whole."""

import io
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import httpx
from django.conf import settings

from atlas.errors import InputError
from atlas.models import AtlasFile
from atlas.sync.errors import AbsentError, AtlasUnavailableError, FetchError, WebPageError
from atlas.sync.hosts import Hosts
from atlas.sync.rate_limit import Pace
from atlas.sync.transfer import Download, Line, PassingError, Transfer, stated_length
from imaging.errors import ImageError
from imaging.versions import RELEASE

TRIES = 5
TRIES_FOR_WRONG_CONTENT = 2
FIRST_BACKOFF_SECONDS = 0.5
FAILURES_IN_A_ROW = 8
MAX_FILE_BYTES = 200_000_000
TIMEOUT = httpx.Timeout(60, connect=15)
_HTML = re.compile(rb"<!doctype html|<(html|head|body)[\s>]", re.IGNORECASE)
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)

# Raises InputError or ImageError unless the stream holds a whole file of the expected kind.
Check = Callable[[BinaryIO], object]


@contextmanager
def atlas_client() -> Iterator[AtlasClient]:
    hosts = Hosts()
    agent = "; ".join(filter(None, ["Human Protein Atlas biomarker screen", settings.ATLAS_CONTACT]))
    headers = {"User-Agent": f"Markerlens/{RELEASE} ({agent})".encode()}
    with httpx.Client(headers=headers, timeout=TIMEOUT) as http:  # type: ignore[arg-type]
        yield AtlasClient(Line(http, hosts, Pace(hosts.root)))


class AtlasClient:
    """Threads may share one."""

    def __init__(self, line: Line) -> None:
        self._line, self.hosts, self.pace = line, line.hosts, line.pace
        self._failures_in_a_row = 0

    def fetch(
        self, urls: Sequence[str], check: Check, *, known: Mapping[str, AtlasFile] | None = None
    ) -> Download:
        """From the first address that has the file. Requests for `known` files are conditional."""
        errors: list[FetchError] = []
        for url in urls:
            try:
                return self._fetch_one(url, check, (known or {}).get(url))
            except (AbsentError, WebPageError) as error:
                errors.append(error)
        raise next((error for error in errors if isinstance(error, WebPageError)), errors[0])

    def size(self, urls: Sequence[str]) -> int:
        """The bytes of the file at the first address that has it, or 0 if no server says."""
        for url in urls:
            with (
                suppress(FetchError, httpx.HTTPError),
                self._line.open("HEAD", url, {"Accept-Encoding": "identity"}) as response,
            ):
                if not _says_html(response.headers):
                    return stated_length(response.headers)
        return 0

    def _fetch_one(self, url: str, check: Check, known: AtlasFile | None) -> Download:
        transfer = Transfer(self._line, url, known=known, max_bytes=MAX_FILE_BYTES)
        failures = wrong_contents = furthest = 0
        while True:
            try:
                download = transfer.attempt()
            except (PassingError, httpx.HTTPError) as error:
                if len(transfer.received) <= furthest:  # A try that got further is no failure.
                    failures += 1
                furthest = max(furthest, len(transfer.received))
                if failures == TRIES:
                    raise self._giving_up(url, error) from error
            else:
                self._failures_in_a_row = 0
                if (wrong := _wrong_content(download, check)) is None:
                    return download
                if (wrong_contents := wrong_contents + 1) == TRIES_FOR_WRONG_CONTENT:
                    raise wrong
            self.pace.wait(FIRST_BACKOFF_SECONDS * 2 ** (failures - 1) * random.uniform(0.75, 1.25))

    def _giving_up(self, url: str, error: Exception) -> FetchError | AtlasUnavailableError:
        self._failures_in_a_row += 1
        reason = str(error) or type(error).__name__
        if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
            reason = f"the download is cut off ({reason})"
        if isinstance(error, _UNREACHABLE):
            return AtlasUnavailableError(f"{httpx.URL(url).netloc.decode()} cannot be reached: {reason}")
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            return AtlasUnavailableError(f"{self.hosts.root} keeps failing: {reason}")
        return FetchError(f"{reason}, in {TRIES} tries")


def _wrong_content(download: Download, check: Check) -> FetchError | None:
    if download.data is None:
        return None
    if not download.data:
        return FetchError("the server sends an empty file")
    try:
        check(io.BytesIO(download.data))
    except (InputError, ImageError) as error:
        if _says_html(download.headers) or _HTML.search(download.data[:2000]):
            return WebPageError("the server sends a web page in place of the file")
        return FetchError(str(error))
    return None


def _says_html(headers: httpx.Headers) -> bool:
    return "html" in headers.get("Content-Type", "").lower()
