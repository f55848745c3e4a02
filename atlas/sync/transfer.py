"""One file's way over HTTP: redirects, statuses, and taking up a body that was cut off."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx
from django.utils.http import parse_http_date_safe

from atlas.models import AtlasFile
from atlas.sync.errors import AbsentError, FetchError
from atlas.sync.hosts import Hosts
from atlas.sync.rate_limit import Pace

MAX_REDIRECTS = 5
# The Atlas answers 403 for a table of another era, and 400 for a channel that it lacks.
ABSENT = (400, 403, 404, 410)
BUSY = (429, 503)


class PassingError(FetchError):
    """A fault that another try may get past."""


@dataclass(frozen=True)
class Download:
    """`data` is None if the server says that the file has not changed."""

    url: str
    data: bytes | None
    headers: httpx.Headers

    def is_same_as(self, known: AtlasFile | None) -> bool:
        return known is not None and (self.data is None or self._sha256() == known.sha256)

    def remember(self, release: str) -> None:
        """Call this once its content is stored."""
        if self.data is not None:
            modified = self.headers.get("Last-Modified", "")
            if modified == self.headers.get("Date"):  # It may change again within the same second.
                modified = ""
            AtlasFile(self.url, self.headers.get("ETag", ""), modified, self._sha256(), release).save()

    def _sha256(self) -> str:
        return hashlib.sha256(self.data or b"").hexdigest()


@dataclass(frozen=True)
class Line:
    """Sends requests at the shared pace, to configured hosts alone."""

    http: httpx.Client
    hosts: Hosts
    pace: Pace

    @contextmanager
    def open(self, method: str, url: str, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
        for _ in range(MAX_REDIRECTS + 1):
            request = self.http.build_request(method, self.hosts.permitted(url), headers=headers)
            self.pace.take_turn()
            with closing(self.http.send(request, stream=True)) as response:
                if response.next_request is None:
                    self._check_status(response)
                    yield response
                    return
                url = str(response.next_request.url)
        raise FetchError(f"the server redirects more than {MAX_REDIRECTS} times")

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        reason = f"the server answers {status} {httpx.codes.get_reason_phrase(status)}"
        if status in ABSENT:
            raise AbsentError(reason)
        if status in (408, 416, *BUSY) or status >= 500:
            self.pace.pause_all(_retry_after(response.headers) or (1 if status == 429 else 0))
            raise PassingError(reason)
        if status not in (200, 206, 304):
            raise FetchError(reason)


class Transfer:
    """Keeps what has arrived between tries."""

    def __init__(self, line: Line, url: str, *, known: AtlasFile | None, max_bytes: int) -> None:
        self._line, self._url, self._known, self._max_bytes = line, url, known, max_bytes
        self._headers = httpx.Headers()
        self.received = bytearray()

    def attempt(self) -> Download:
        try:
            with self._line.open("GET", self._url, self._request_headers()) as response:
                if response.status_code == 304 and self._known:
                    return Download(self._url, None, response.headers)
                self._read(response)
        except httpx.HTTPError:
            if not self._length():
                self.received.clear()
            raise
        except PassingError:
            self.received.clear()
            raise
        if len(self.received) < self._length():
            raise PassingError("the download is cut off")
        data, self.received = bytes(self.received), bytearray()
        return Download(self._url, data, self._headers)

    def _request_headers(self) -> dict[str, str]:
        if self.received:
            etag = self._headers.get("ETag", "")
            headers = {
                "Range": f"bytes={len(self.received)}-",
                "If-Range": etag if etag.startswith('"') else self._headers.get("Last-Modified", ""),
                "Accept-Encoding": "identity",
            }
        elif self._known:
            headers = {"If-None-Match": self._known.etag, "If-Modified-Since": self._known.last_modified}
        else:
            headers = {}
        return {name: value for name, value in headers.items() if value and value.isascii()}

    def _read(self, response: httpx.Response) -> None:
        if response.status_code != 206:
            self.received.clear()
            self._headers = response.headers
        elif not self._continues(response.headers):
            raise PassingError("the server sends another part of the file than was asked for")
        self._check_size(self._length())
        for chunk in response.iter_bytes():
            self.received += chunk
            self._check_size(len(self.received))

    def _continues(self, headers: httpx.Headers) -> bool:
        part = rf"bytes {len(self.received)}-\d+/{self._length()}"
        is_same_file = headers.get("ETag") in (None, self._headers.get("ETag"))
        return is_same_file and re.fullmatch(part, headers.get("Content-Range", "")) is not None

    def _length(self) -> int:
        return stated_length(self._headers)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise FetchError(f"the file is larger than the limit of {self._max_bytes // 1_000_000} MB")


def stated_length(headers: httpx.Headers) -> int:
    """The file's size, or 0 if the server states none, or only that of a compressed body."""
    length = headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and "Content-Encoding" not in headers else 0


def _retry_after(headers: httpx.Headers) -> float:
    """In seconds. A date counts from the server's own clock."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    now = parse_http_date_safe(headers.get("Date", "")) or time.time()
    return max(0, (parse_http_date_safe(value) or 0) - now)
