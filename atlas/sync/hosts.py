"""Where the Atlas or its mirror keeps each file, and which hosts a sync may contact."""

import re

import httpx
from django.conf import settings

from atlas.errors import InputError
from atlas.sync.errors import FetchError

NEWEST = "https://www.proteinatlas.org"
_ATLAS_HOST = re.compile(r"((www|images|v\d+)\.)?proteinatlas\.org")


class Hosts:
    """With a mirror configured, nothing is asked of the Atlas's own hosts."""

    def __init__(self) -> None:
        self._mirror = _parse_mirror(settings.ATLAS_URL) if settings.ATLAS_URL else None
        self.root = str(self._mirror.copy_with(userinfo=b"")).rstrip("/") if self._mirror else NEWEST

    def roots(self, release: str) -> list[str]:
        """Where to look for a release, in order. A mirror may hold one release at its root, and no other."""
        if not release:
            return [self.root]
        version = f"v{release.partition('.')[0]}"
        return [f"{self.root}/{version}", self.root] if self._mirror else [NEWEST.replace("www", version)]

    def image_urls(self, listed: str) -> list[str]:
        """Where an image that the XML lists may be: one address for each layout of a mirror."""
        url = _parse(listed)
        if not self._mirror or self._is_mirror(url) or self._is_extra(url):
            return [listed]
        path = url.raw_path.decode().lstrip("/")
        in_folder = path.removeprefix("images/")
        return [
            f"{self.root}/{place}"
            for place in (f"images/{in_folder}", in_folder, f"{url.host}/{path}", f"{_archive(url)}/{path}")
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


def _archive(url: httpx.URL) -> str:
    """The first label of the host, as "v18" of v18.proteinatlas.org."""
    return url.host.partition(".")[0]


def _parse(address: str) -> httpx.URL:
    try:
        return httpx.URL(address)
    except httpx.InvalidURL as error:
        raise FetchError(f"{address!r} is not a URL: {error}") from error


def _parse_mirror(address: str) -> httpx.URL:
    message = "MARKERLENS_ATLAS_URL must be an address such as https://mirror.example.org/atlas"
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise InputError(message) from error
    if url.scheme not in ("http", "https") or not url.host or url.query:
        raise InputError(message)
    return url
