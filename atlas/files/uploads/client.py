"""Sends a sheet and its images to a server in parts, skipping files it has and retrying during an outage."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import httpx

from atlas.errors import InputError, MarkerlensError
from atlas.files.sheets.sheet import Sheet
from atlas.files.sheets.sources import FolderSource, files_under
from atlas.files.uploads.incoming import Incoming, checksum
from atlas.files.uploads.limits import MAX_FILE_BYTES, inner_path, size_text
from atlas.files.uploads.manifest import Manifest, is_table, read_manifest
from atlas.files.uploads.source import UploadSource
from atlas.work.progress import Progress, no_progress
from imaging.versions import RELEASE

RETRY_SECONDS = (1, 2, 4, 8, 15, 30, 30, 30)
RETRIED_STATUSES = (429, 502, 503, 504)
PART_BYTES = 32 << 20
PART_FILES = 50
PARTS_AT_ONCE = 2
POLL_SECONDS = 0.25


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

    def request(
        self, method: str, path: str, *, files: Sequence[tuple[str, Incoming]] = (), **options: Any
    ) -> Any:
        """The response's JSON. Every request of an upload is safe to repeat."""
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                with ExitStack() as stack:
                    parts = [
                        (name, (file.path.name, stack.enter_context(file.open()))) for name, file in files
                    ]
                    response = self.http.request(method, path, files=parts or None, **options)
                self._has_answered = True
                if response.is_success and response.headers.get("Content-Type") == "application/json":
                    return response.json()
                problem = _message(response)
                if response.status_code not in RETRIED_STATUSES:
                    raise MarkerlensError(problem)
            except httpx.TransportError as error:
                problem = str(error) or type(error).__name__
            # A server that has never answered is more likely a wrong address than an outage.
            seconds = next(pauses, None) if self._has_answered else None
            if seconds is None:
                raise MarkerlensError(
                    f"Cannot reach {self.url}: {problem}. The same command resumes the upload"
                )
            self.pause(seconds)


def _message(response: httpx.Response) -> str:
    try:
        return str(response.json()["error"]["message"])
    except ValueError, LookupError, TypeError:
        moved = f" to {response.headers['Location']}" if response.has_redirect_location else ""
        return (
            f"{response.url} answered {response.status_code} {response.reason_phrase}{moved}, "
            "and not as a Markerlens server does"
        )


def pack(paths: Sequence[Path], *, root: Path | None, defaults: Mapping[str, str]) -> Manifest:
    """Lists what to send: a lone sheet with the files that it names, or else files, folders and ZIPs."""
    if len(paths) == 1 and paths[0].is_file() and is_table(paths[0]):
        return _pack_sheet(_absolute(paths[0]), _absolute(root or paths[0].parent), defaults)
    folders = [_absolute(path if path.is_dir() else path.parent) for path in paths]
    top = _absolute(root or Path(os.path.commonpath(folders)))
    found = (file for path in paths for file in (files_under(path) if path.is_dir() else [path]))
    files = [_local_file(_absolute(file), top) for file in found]
    manifest = read_manifest(files, defaults=defaults, most_bytes=None)
    return _without_unused(manifest)


def _absolute(path: Path) -> Path:
    """Without following links, since a study's folder may hold links to its images."""
    return Path(os.path.normpath(path.absolute()))


def _local_file(path: Path, root: Path) -> Incoming:
    if not path.is_relative_to(root):
        raise InputError(f"{path} is not inside {root}")
    return Incoming(inner_path(path.relative_to(root)), path.stat().st_size, lambda: path.open("rb"))


def _pack_sheet(sheet_path: Path, root: Path, defaults: Mapping[str, str]) -> Manifest:
    """Nothing outside `root` is sent, whatever the sheet says."""
    manifest = read_manifest([], sheet=_local_file(sheet_path, root), defaults=defaults)
    source = FolderSource(sheet_path.parent)
    folders = {_absolute(source.root / path.parent) for path in _referenced_paths(manifest.sheet, source)}
    files = [
        _local_file(file, root)
        for folder in sorted(folders)
        if folder.is_relative_to(root)
        for file in sorted(folder.iterdir())
        if file.is_file() and not is_table(file)
    ]
    return _without_unused(replace(manifest, files=files))


def _without_unused(manifest: Manifest) -> Manifest:
    """Drops the files that the sheet does not name, unless that would change what a row means."""

    def located(files: list[Incoming]) -> list[PurePosixPath]:
        source = UploadSource(
            {file.path: file.open for file in files}, manifest.sheet, manifest.sheet_file.path
        )
        return [source.locate(path) for path in _referenced_paths(manifest.sheet, source)]

    wanted = located(manifest.files)
    names = set(wanted)
    named = [file for file in manifest.files if file.path in names]
    return replace(manifest, files=named) if located(named) == wanted else manifest


def _referenced_paths(sheet: Sheet, source: FolderSource | UploadSource) -> Iterator[PurePath]:
    for row in sheet.rows(source):
        yield from filter(None, [*row.files, row.mask])


@dataclass(frozen=True)
class Receipt:
    """`known` files were on the server already. `problems` name the files that could not be sent."""

    batch: dict[str, Any]
    sent: int
    known: int
    problems: list[str]


def check(server: Server, manifest: Manifest) -> dict[str, Any]:
    """The server's dry run, from the sheet and the files' names."""
    # With no name at all, the server would assume that the sheet's files exist.
    names = "\n".join(str(file.path) for file in manifest.files or [manifest.sheet_file])
    return _post_sheet(server, "uploads/", manifest, dry_run="true", names=names)


def send(server: Server, manifest: Manifest, *, progress: Progress = no_progress) -> Receipt:
    draft = f"drafts/{_post_sheet(server, 'drafts/', manifest)['id']}/"
    total = sum(file.size for file in manifest.files) or 1
    parts = list(_parts(manifest.files))
    done = sent = 0
    problems: list[str] = []
    pool = ThreadPoolExecutor(PARTS_AT_ONCE)
    try:
        results = pool.map(partial(_send_part, server, draft), parts)
        for part, (count, failed) in zip(parts, results, strict=True):
            done, sent = done + sum(file.size for file in part), sent + count
            problems += failed
            progress(done / total, f"Sent {size_text(done)} of {size_text(total)}")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    batch = server.request("POST", f"{draft}submit/")
    return Receipt(batch, sent, len(manifest.files) - sent - len(problems), problems)


def await_batch(server: Server, batch: dict[str, Any], *, progress: Progress = no_progress) -> dict[str, Any]:
    """The batch once it is loaded. Its images are analysed afterwards."""
    while batch["state"] == "loading":
        waiting = batch["reason"] or "Waiting for a worker"
        progress(batch["progress"], f"Loading {batch['name']}" if batch["progress"] else waiting)
        server.pause(POLL_SECONDS)
        batch = server.request("GET", f"batches/{batch['id']}/")
    if batch["state"] == "failed":
        raise MarkerlensError(f"Batch {batch['id']} failed: {batch['reason']}")
    return batch


def _post_sheet(server: Server, path: str, manifest: Manifest, **more: str) -> dict[str, Any]:
    form = {"sheet_path": str(manifest.sheet_file.path), **manifest.defaults, **more}
    return server.request("POST", path, data=form, files=[("sheet", manifest.sheet_file)])


def _parts(files: Sequence[Incoming]) -> Iterator[list[Incoming]]:
    part: list[Incoming] = []
    for file in files:
        if part and (len(part) == PART_FILES or sum(one.size for one in part) + file.size > PART_BYTES):
            yield part
            part = []
        part.append(file)
    if part:
        yield part


def _send_part(server: Server, draft: str, part: list[Incoming]) -> tuple[int, list[str]]:
    """How many files had to be sent, and why others could not be."""
    checksums, problems = {}, []
    for file in part:
        try:
            if file.size > MAX_FILE_BYTES:
                raise InputError(f"it is larger than the limit of {size_text(MAX_FILE_BYTES)}")
            checksums[str(file.path)] = checksum(file)
        except (InputError, OSError) as error:
            problems.append(f"{file.path} was not sent: {getattr(error, 'strerror', None) or error}")
    missing = server.request("POST", f"{draft}checksums/", json={"files": checksums})["missing"]
    if files := [file for file in part if str(file.path) in missing]:
        paths = [str(file.path) for file in files]
        answer = server.request(
            "POST", f"{draft}files/", data={"paths": paths}, files=[("files", f) for f in files]
        )
        for stored in answer["files"]:
            if stored["sha256"] not in (None, checksums.get(stored["path"])):
                raise MarkerlensError(f"{stored['path']} changed while it was sent: run the command again")
    return len(files), problems
