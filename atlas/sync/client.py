"""The HTTP client for the Atlas or its mirror.

It contacts only configured hosts, keeps to one rate limit for all workers, retries failed requests,
resumes cut-off downloads, and returns only complete files.
"""

import hashlib
import io
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import BinaryIO

import httpx
from django.conf import settings
from django.db.models.functions import Now
from django.utils.http import parse_http_date_safe

from atlas.errors import AtlasUnavailableError, InputError, MarkerlensError
from atlas.models import AtlasFile, AtlasPace
from imaging.errors import ImageError
from imaging.versions import RELEASE

ATLAS_ROOT = "https://www.proteinatlas.org"
TIMEOUT = httpx.Timeout(60, connect=15)
MAX_FILE_BYTES = 200_000_000
MAX_REDIRECTS = 5

# The Atlas answers 403 for a table at another release's path, and 400 for a channel that it lacks.
NOT_FOUND_STATUSES = (400, 403, 404, 410)
RETRIED_STATUSES = (408, 416, 429)
TRIES = 5
TRIES_FOR_WRONG_CONTENT = 2
FIRST_BACKOFF_SECONDS = 0.5
FAILURES_IN_A_ROW = 8
# If the server asks for a longer pause than this, the sync ends and does not wait.
LONGEST_WAIT_SECONDS = 120
LONGEST_PAUSE_SECONDS = 24 * 3600

_ATLAS_HOST = re.compile(r"((www|images|v\d+)\.)?proteinatlas\.org")
_HTML = re.compile(rb"<!doctype html|<(html|head|body)[\s>]", re.IGNORECASE)
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)

# Raises InputError or ImageError unless the stream holds a complete file of the expected kind.
type Check = Callable[[BinaryIO], object]


class FetchError(MarkerlensError):
    """One file could not be fetched. The sync goes on with the next."""


class NotFoundError(FetchError):
    """The server has no such file."""


class WebPageError(FetchError):
    """The server sent a web page in place of the file, possibly with status 200."""


class TransientError(FetchError):
    """A failure that a retry may overcome."""


@dataclass(frozen=True)
class Download:
    """`data` is None if the server says that the file has not changed."""

    url: str
    data: bytes | None
    headers: httpx.Headers

    def is_same_as(self, known: AtlasFile | None) -> bool:
        return known is not None and (self.data is None or self._sha256() == known.sha256)

    def remember(self, release: str) -> None:
        """Saves what the next conditional request needs. Call it once the content is stored."""
        if self.data is not None:
            modified = self.headers.get("Last-Modified", "")
            if modified == self.headers.get("Date"):  # It may change again within the same second.
                modified = ""
            AtlasFile(self.url, self.headers.get("ETag", ""), modified, self._sha256(), release).save()

    def _sha256(self) -> str:
        return hashlib.sha256(self.data or b"").hexdigest()


@contextmanager
def atlas_client() -> Iterator[AtlasClient]:
    agent = "; ".join(filter(None, ["Human Protein Atlas biomarker screen", settings.ATLAS_CONTACT]))
    headers = {"User-Agent": f"Markerlens/{RELEASE} ({agent})".encode()}
    with httpx.Client(headers=headers, timeout=TIMEOUT) as http:  # type: ignore[arg-type]
        yield AtlasClient(http, Hosts())


class AtlasClient:
    """Safe to share between threads."""

    def __init__(self, http: httpx.Client, hosts: Hosts) -> None:
        self._http, self.hosts, self.limiter = http, hosts, RateLimiter(hosts.root)
        self._failures_in_a_row = 0

    def fetch(
        self, urls: Sequence[str], check: Check, *, known: Mapping[str, AtlasFile] | None = None
    ) -> Download:
        """Downloads from the first URL that has the file. Requests for `known` files are conditional."""
        errors: list[FetchError] = []
        for url in urls:
            try:
                return self._fetch_one(url, check, (known or {}).get(url))
            except (NotFoundError, WebPageError) as error:
                errors.append(error)
        raise next((error for error in errors if isinstance(error, WebPageError)), errors[0])

    def size(self, urls: Sequence[str]) -> int:
        """The file's size in bytes at the first URL that has it, or 0 if no server states one."""
        for url in urls:
            with (
                suppress(FetchError, httpx.HTTPError),
                self.open("HEAD", url, {"Accept-Encoding": "identity"}) as response,
            ):
                if not _is_html(response.headers):
                    return _content_length(response.headers)
        return 0

    @contextmanager
    def open(self, method: str, url: str, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
        """Follows redirects itself, so that each one is checked against the hosts and the rate limit."""
        for _ in range(MAX_REDIRECTS + 1):
            request = self._http.build_request(method, self.hosts.permitted(url), headers=headers)
            self.limiter.acquire()
            with closing(self._http.send(request, stream=True)) as response:
                if response.next_request is None:
                    self._check_status(response)
                    yield response
                    return
                url = str(response.next_request.url)
        raise FetchError(f"the server redirects more than {MAX_REDIRECTS} times")

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        reason = f"the server answers {status} {httpx.codes.get_reason_phrase(status)}"
        if status in NOT_FOUND_STATUSES:
            raise NotFoundError(reason)
        if status in RETRIED_STATUSES or status >= 500:
            self.limiter.pause_all(_retry_after(response.headers) or (1 if status == 429 else 0))
            raise TransientError(reason)
        if status not in (200, 206, 304):
            raise FetchError(reason)

    def _fetch_one(self, url: str, check: Check, known: AtlasFile | None) -> Download:
        transfer = Transfer(self, url, known=known)
        failures = wrong_contents = furthest = 0
        while True:
            try:
                download = transfer.attempt()
            except (TransientError, httpx.HTTPError) as error:
                if len(transfer.received) <= furthest:  # A try that made progress does not count.
                    failures += 1
                furthest = max(furthest, len(transfer.received))
                if failures == TRIES:
                    raise self._final_error(url, error) from error
            else:
                self._failures_in_a_row = 0
                if (wrong := _content_error(download, check)) is None:
                    return download
                if (wrong_contents := wrong_contents + 1) == TRIES_FOR_WRONG_CONTENT:
                    raise wrong
            self.limiter.wait(FIRST_BACKOFF_SECONDS * 2 ** (failures - 1) * random.uniform(0.75, 1.25))

    def _final_error(self, url: str, error: Exception) -> FetchError | AtlasUnavailableError:
        self._failures_in_a_row += 1
        reason = str(error) or type(error).__name__
        if isinstance(error, httpx.RemoteProtocolError | httpx.ReadError):
            reason = f"the download is cut off ({reason})"
        if isinstance(error, _UNREACHABLE):
            return AtlasUnavailableError(f"{httpx.URL(url).netloc.decode()} cannot be reached: {reason}")
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            return AtlasUnavailableError(f"{self.hosts.root} keeps failing: {reason}")
        return FetchError(f"{reason}, in {TRIES} tries")


def _content_error(download: Download, check: Check) -> FetchError | None:
    if download.data is None:
        return None
    if not download.data:
        return FetchError("the server sends an empty file")
    try:
        check(io.BytesIO(download.data))
    except (InputError, ImageError) as error:
        if _is_html(download.headers) or _HTML.search(download.data[:2000]):
            return WebPageError("the server sends a web page in place of the file")
        return FetchError(str(error))
    return None


def _is_html(headers: httpx.Headers) -> bool:
    return "html" in headers.get("Content-Type", "").lower()


def _retry_after(headers: httpx.Headers) -> float:
    """In seconds. A date is compared with the server's own clock."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    now = parse_http_date_safe(headers.get("Date", "")) or time.time()
    return max(0, (parse_http_date_safe(value) or 0) - now)


class Transfer:
    """One file's download. It keeps the bytes received so far, so that a retry can resume from there."""

    def __init__(self, client: AtlasClient, url: str, *, known: AtlasFile | None) -> None:
        self._client, self._url, self._known = client, url, known
        self._headers = httpx.Headers()
        self.received = bytearray()

    def attempt(self) -> Download:
        try:
            with self._client.open("GET", self._url, self._request_headers()) as response:
                if response.status_code == 304 and self._known:
                    return Download(self._url, None, response.headers)
                self._read(response)
        except httpx.HTTPError:
            if not self._length():
                self.received.clear()
            raise
        except TransientError:
            self.received.clear()
            raise
        if len(self.received) < self._length():
            raise TransientError("the download is cut off")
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
            raise TransientError("the server sends another part of the file than was asked for")
        self._check_size(self._length())
        for chunk in response.iter_bytes():
            self.received += chunk
            self._check_size(len(self.received))

    def _continues(self, headers: httpx.Headers) -> bool:
        part = rf"bytes {len(self.received)}-\d+/{self._length()}"
        is_same_file = headers.get("ETag") in (None, self._headers.get("ETag"))
        return is_same_file and re.fullmatch(part, headers.get("Content-Range", "")) is not None

    def _length(self) -> int:
        return _content_length(self._headers)

    def _check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise FetchError(f"the file is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")


def _content_length(headers: httpx.Headers) -> int:
    """The file's size, or 0 if the server states none, or only that of a compressed body."""
    length = headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and "Content-Encoding" not in headers else 0


class Hosts:
    """Where files are, and which hosts may be contacted. A mirror replaces the Atlas's own hosts."""

    def __init__(self) -> None:
        self._mirror = _parse_mirror(settings.ATLAS_URL) if settings.ATLAS_URL else None
        self.root = str(self._mirror.copy_with(userinfo=b"")).rstrip("/") if self._mirror else ATLAS_ROOT

    def roots(self, release: str) -> list[str]:
        """Where to look for a release, in order. A mirror may hold one release at its root, and no other."""
        if not release:
            return [self.root]
        version = f"v{release.partition('.')[0]}"
        return [f"{self.root}/{version}", self.root] if self._mirror else [ATLAS_ROOT.replace("www", version)]

    def image_urls(self, listed: str) -> list[str]:
        """The candidate URLs of an image that the XML lists: one for each folder layout of a mirror."""
        url = _parse(listed)
        if not self._mirror or self._is_mirror(url) or self._is_extra(url):
            return [listed]
        path = url.raw_path.decode().lstrip("/")
        in_folder = path.removeprefix("images/")
        archive = url.host.partition(".")[0]  # "v18" of v18.proteinatlas.org
        return [
            f"{self.root}/{place}"
            for place in (f"images/{in_folder}", in_folder, f"{url.host}/{path}", f"{archive}/{path}")
        ]

    def permitted(self, address: str) -> httpx.URL:
        """The URL to request. Raises FetchError for a host that is not configured."""
        url = _parse(address)
        if url.scheme in ("http", "https"):
            if self._mirror and self._is_mirror(url):
                return url.copy_with(userinfo=self._mirror.userinfo)
            if self._is_extra(url):
                return url
            if not self._mirror and _ATLAS_HOST.fullmatch(url.host) and url.port is None:
                return url.copy_with(scheme="https", userinfo=b"")  # Old releases list http links.
        raise FetchError(
            f"{url.scheme}://{url.netloc.decode()} is not one of the configured Atlas hosts. "
            "If you trust it, add it to MARKERLENS_ATLAS_EXTRA_HOSTS"
        )

    def _is_mirror(self, url: httpx.URL) -> bool:
        mirror = self._mirror
        return mirror is not None and url.netloc == mirror.netloc and url.scheme in (mirror.scheme, "https")

    def _is_extra(self, url: httpx.URL) -> bool:
        return url.netloc.decode() in map(str.lower, settings.ATLAS_EXTRA_HOSTS)


def _parse(address: str) -> httpx.URL:
    try:
        return httpx.URL(address)
    except httpx.InvalidURL as error:
        raise FetchError(f"{address!r} is not a URL: {error}") from error


def _parse_mirror(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and not url.query:
            return url
    raise InputError("MARKERLENS_ATLAS_URL must be an address such as https://mirror.example.org/atlas")


class RateLimiter:
    """One rate limit for all workers, kept in the database and timed by its clock."""

    def __init__(self, site: str) -> None:
        if not settings.ATLAS_RATE > 0:
            raise InputError("MARKERLENS_ATLAS_RATE must be a number of requests a second above 0")
        self.site = site
        self._interval = 1 / settings.ATLAS_RATE
        self._stopped = threading.Event()
        self._queue = threading.Lock()
        AtlasPace.objects.bulk_create([AtlasPace(site=site, next_request_at=Now())], ignore_conflicts=True)

    def acquire(self) -> None:
        """Blocks until the caller may send one request."""
        row = AtlasPace.objects.filter(site=self.site)
        later = Now() + timedelta(seconds=self._interval)
        with self._queue:
            self.wait(0)
            while not row.filter(next_request_at__lte=Now()).update(next_request_at=later):
                turn, now = row.annotate(now=Now()).values_list("next_request_at", "now").get()
                seconds = (turn - now).total_seconds()
                if seconds > LONGEST_WAIT_SECONDS + self._interval:
                    reason = f"{self.site} asks for no requests until {turn:%Y-%m-%d %H:%M} UTC"
                    raise AtlasUnavailableError(reason, seconds=seconds)
                self.wait(max(seconds, 0.001))

    def pause_all(self, seconds: float) -> None:
        until = Now() + timedelta(seconds=min(seconds, LONGEST_PAUSE_SECONDS))
        AtlasPace.objects.filter(site=self.site, next_request_at__lt=until).update(next_request_at=until)

    def wait(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise CancelledError

    def stop(self) -> None:
        """Cancels the waits of this process's threads."""
        self._stopped.set()
