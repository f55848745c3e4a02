"""Requests to a Markerlens server, tried again while the network or the server is away."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import httpx

from atlas.errors import InputError, MarkerlensError
from atlas.uploads.incoming import Incoming
from imaging.versions import RELEASE

PAUSES = (1, 2, 4, 8, 15, 30, 30, 30)
PASSING_STATUSES = (429, 502, 503, 504)


class Server:
    def __init__(self, url: str, token: str, *, pause: Callable[[float], None] = time.sleep) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"The address {url!r} does not start with http:// or https://")
        if not (token.isascii() and token.isprintable()):
            raise InputError("That is not a token: make one with `markerlens token create`")
        self.url, self.pause = url.rstrip("/").removesuffix("/api/v1"), pause
        self._has_answered = False
        try:
            self.http = httpx.Client(
                base_url=f"{self.url}/api/v1/",
                headers={"Authorization": f"Bearer {token}", "User-Agent": f"markerlens/{RELEASE}"},
                timeout=httpx.Timeout(600, connect=15),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"The address {url!r} is not valid: {error}") from error

    def ask(
        self, method: str, path: str, *, files: Sequence[tuple[str, Incoming]] = (), **options: Any
    ) -> Any:
        """The answer's JSON. Every request of an upload is safe to repeat."""
        pauses = iter(PAUSES)
        while True:
            try:
                with ExitStack() as stack:
                    parts = [
                        (name, (file.path.name, stack.enter_context(file.open()))) for name, file in files
                    ]
                    response = self.http.request(method, path, files=parts or None, **options)
                self._has_answered = True
                if response.status_code not in PASSING_STATUSES:
                    return self._read(response)
                problem = _message(response)
            except httpx.TransportError as error:
                problem = str(error) or type(error).__name__
            # A server that has never answered is more likely a wrong address than an outage.
            seconds = next(pauses, None) if self._has_answered else None
            if seconds is None:
                raise MarkerlensError(
                    f"Cannot reach {self.url}: {problem}. The same command resumes the upload"
                )
            self.pause(seconds)

    def _read(self, response: httpx.Response) -> Any:
        if response.is_success and response.headers.get("Content-Type") == "application/json":
            return response.json()
        raise MarkerlensError(_message(response))


def _message(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"]["message"])
    except ValueError, LookupError, TypeError:
        moved = f" to {response.headers['Location']}" if response.has_redirect_location else ""
        return (
            f"{response.url} answered {response.status_code} {response.reason_phrase}{moved}, "
            "and not as a Markerlens server does"
        )
