"""Sends a parcel in parts, skipping what the server already has."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from atlas.errors import InputError, MarkerlensError
from atlas.uploads.client.server import Server
from atlas.uploads.incoming import Incoming, checksum
from atlas.uploads.limits import MAX_FILE_BYTES, size_text
from atlas.uploads.parcel import Parcel
from atlas.work.progress import Progress, no_progress

PART_BYTES = 32 << 20
PART_FILES = 50
PARTS_AT_ONCE = 2
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Receipt:
    """`known` files were on the server already. `problems` name the files that could not be sent."""

    batch: dict[str, Any]
    sent: int
    known: int
    problems: list[str]


def check(server: Server, parcel: Parcel) -> dict[str, Any]:
    """The server's dry run, from the sheet and the files' names."""
    # With no name at all, the server would take the sheet's word that its files exist.
    names = "\n".join(str(file.path) for file in parcel.files or [parcel.sheet_file])
    return _post_sheet(server, "uploads/", parcel, dry_run="true", names=names)


def send(server: Server, parcel: Parcel, *, progress: Progress = no_progress) -> Receipt:
    draft = f"drafts/{_post_sheet(server, 'drafts/', parcel)['id']}/"
    total = sum(file.size for file in parcel.files) or 1
    parts = list(_parts(parcel.files))
    done = sent = 0
    problems: list[str] = []
    pool = ThreadPoolExecutor(PARTS_AT_ONCE)
    try:
        for part, (count, failed) in zip(
            parts, pool.map(partial(_send_part, server, draft), parts), strict=True
        ):
            done, sent = done + sum(file.size for file in part), sent + count
            problems += failed
            progress(done / total, f"Sent {size_text(done)} of {size_text(total)}")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    batch = server.ask("POST", f"{draft}submit/")
    return Receipt(batch, sent, len(parcel.files) - sent - len(problems), problems)


def await_batch(server: Server, batch: dict[str, Any], *, progress: Progress = no_progress) -> dict[str, Any]:
    """The batch once it is loaded. Its images are analysed afterwards."""
    while batch["state"] == "loading":
        waiting = batch["reason"] or "Waiting for a worker"
        progress(batch["progress"], f"Loading {batch['name']}" if batch["progress"] else waiting)
        server.pause(POLL_SECONDS)
        batch = server.ask("GET", f"batches/{batch['id']}/")
    if batch["state"] == "failed":
        raise MarkerlensError(f"Batch {batch['id']} failed: {batch['reason']}")
    return batch


def _post_sheet(server: Server, path: str, parcel: Parcel, **more: str) -> dict[str, Any]:
    form = {"sheet_path": str(parcel.sheet_file.path), **parcel.defaults, **more}
    return server.ask("POST", path, data=form, files=[("sheet", parcel.sheet_file)])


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
    missing = server.ask("POST", f"{draft}checksums/", json={"files": checksums})["missing"]
    if files := [file for file in part if str(file.path) in missing]:
        paths = [str(file.path) for file in files]
        answer = server.ask(
            "POST", f"{draft}files/", data={"paths": paths}, files=[("files", f) for f in files]
        )
        for stored in answer["files"]:
            if stored["sha256"] not in (None, checksums.get(stored["path"])):
                raise MarkerlensError(f"{stored['path']} changed while it was sent: run the command again")
    return len(files), problems
