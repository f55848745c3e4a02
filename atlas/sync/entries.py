"""Fetches one gene's XML."""

import io
from dataclasses import dataclass, replace
from typing import BinaryIO

from atlas.catalog.releases import parse_release
from atlas.errors import InputError
from atlas.ingest.files import unpacked
from atlas.ingest.hpa.xml import GeneEntry, read_entries
from atlas.models import AtlasFile
from atlas.sync.client import AtlasClient
from atlas.sync.errors import FetchError
from atlas.sync.transfer import Download


@dataclass(frozen=True)
class FetchedEntry:
    """`entry` is None if the XML is as it was last loaded."""

    entry: GeneEntry | None
    release: str
    download: Download


def fetch_entry(client: AtlasClient, ensembl_id: str, roots: list[str]) -> FetchedEntry:
    urls = [f"{root}/{ensembl_id}.xml" for root in roots]
    known = AtlasFile.objects.in_bulk(urls)
    download = client.fetch(urls, lambda stream: _entry_of(stream, ensembl_id), known=known)
    if download.is_same_as(known.get(download.url)):
        return FetchedEntry(None, known[download.url].release, download)
    entry = _entry_of(io.BytesIO(download.data or b""), ensembl_id)
    return FetchedEntry(entry, entry.version, download)


def checked_release(found: str, asked: str) -> str:
    """An archive holds its release's last point release, so only the whole numbers have to agree."""
    if found and asked and found.partition(".")[0] != asked.partition(".")[0]:
        raise FetchError(f"the server has release {found} in place of {asked}")
    return found or asked


def _entry_of(stream: BinaryIO, ensembl_id: str) -> GeneEntry:
    with unpacked(stream) as members:
        entries = [entry for member in members for entry in read_entries(member)]
    for entry in entries:
        if entry.ensembl_id == ensembl_id:
            return replace(entry, version=entry.version and parse_release(entry.version))
    other = next((entry.name for entry in entries if entry.ensembl_id), "")
    raise InputError(f"the XML is of another gene, {other}" if other else "the XML holds no gene's entry")
