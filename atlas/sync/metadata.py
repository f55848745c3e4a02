"""Fetches what the Atlas says about genes: their Ensembl ids, their XML and the tables for triage."""

import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO
from urllib.parse import urlencode

from atlas.catalog.gene_lists import COLON_MARKERS, split_genes
from atlas.catalog.genes import ambiguous_gene
from atlas.catalog.vocabulary import ensembl_id_of, parse_release, release_rank
from atlas.errors import InputError
from atlas.files.tables.reading import read_table
from atlas.files.tables.values import DATE_GENE_MESSAGE, fold, looks_like_date
from atlas.ingest.files import check_table, unpacked
from atlas.ingest.hpa.xml import GeneEntry, read_entries
from atlas.models import AtlasEntry, AtlasFile, Protein
from atlas.sync.client import AtlasClient, Download, FetchError, NotFoundError, WebPageError
from atlas.sync.request import SyncRequest
from atlas.work.progress import Progress

# The tables do not name their release, but the XML of any gene does. These are TSPAN6 and CCNB1.
PROBED_GENES = ("ENSG00000000003", "ENSG00000134057")
FIRST_RELEASE_WITH_NEW_PATHS = 24

# Symbols by Ensembl id.
type Matches = dict[str, str]


@dataclass(frozen=True)
class FetchedEntry:
    """One gene's XML. `entry` is None if it has not changed since it was last loaded."""

    entry: GeneEntry | None
    release: str
    download: Download


def fetch_genes(
    client: AtlasClient, request: SyncRequest, *, on_failure: Callable[[str, str], None], progress: Progress
) -> Iterator[tuple[str, str, FetchedEntry]]:
    """Yields each gene once: the name given, its Ensembl id and its XML. Failures go to `on_failure`."""
    names, roots = GeneResolver(client, request.release), client.hosts.roots(request.release)
    seen = set()
    for done, gene in enumerate(request.genes):
        progress(done / len(request.genes), f"Fetching {gene}")
        try:
            ensembl_id = names.ensembl_id(gene)
            if ensembl_id in seen:
                continue
            seen.add(ensembl_id)
            fetched = fetch_entry(client, ensembl_id, roots)
            release = checked_release(fetched.release, request.release)
        except NotFoundError as error:
            where = f"release {request.release}" if request.release else client.hosts.root
            on_failure(gene, f"{ensembl_id} is not in {where}: {error}")
        except (InputError, FetchError) as error:
            on_failure(gene, str(error))
        else:
            yield gene, ensembl_id, replace(fetched, release=release)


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


class GeneResolver:
    """Finds the Ensembl id of a symbol or synonym. Names that are not stored are looked up at the Atlas."""

    def __init__(self, client: AtlasClient, release: str) -> None:
        self._client, self._release = client, release
        self._search_problem = ""

    def ensembl_id(self, text: str) -> str:
        """A symbol outranks a synonym. Raises InputError for a name that is unknown or ambiguous."""
        if ensembl_id := ensembl_id_of(text):
            return ensembl_id
        if text.upper() in COLON_MARKERS:
            return COLON_MARKERS[text.upper()]
        # A synonym known here may be the symbol of a gene that is not, so the Atlas is asked first.
        matches = (
            _stored(folded_name=fold(text))
            or self._from_atlas(text)
            or _stored(synonyms__folded_name=fold(text))
        )
        if len(matches) > 1:
            raise ambiguous_gene(text, matches)
        if matches:
            return next(iter(matches))
        if looks_like_date(text):
            raise InputError(DATE_GENE_MESSAGE.format(gene=text))
        if self._search_problem:
            raise InputError(
                f"unknown gene: it is not a symbol known here, and the Atlas's search fails "
                f"({self._search_problem}). Give its Ensembl id"
            )
        raise InputError("unknown gene: the Atlas has no such symbol or synonym")

    def _from_atlas(self, text: str) -> Matches:
        """Falls back on the cancer table: mirrors have no search, and the Atlas's blocks some networks."""
        if not self._search_problem:
            try:
                return self._search(text)
            except FetchError as error:
                self._search_problem = str(error)
        return self._symbols_in_table.get(fold(text), {})

    def _search(self, text: str) -> Matches:
        query = {"search": f"gene_name:{text}", "format": "json", "columns": "g,gs,eg", "compress": "no"}
        url = f"{self._client.hosts.root}/api/search_download.php?{urlencode(query, safe=':,')}"
        hits = _read_hits(io.BytesIO(self._client.fetch([url], _read_hits).data or b""))
        by_symbol = {key: symbol for key, symbol, _ in hits if fold(symbol) == fold(text)}
        return by_symbol or {key: symbol for key, symbol, others in hits if fold(text) in map(fold, others)}

    @cached_property
    def _symbols_in_table(self) -> dict[str, Matches]:
        urls = CANCER_TABLE.urls(self._client.hosts.roots(self._release), self._release)
        try:
            with unpacked(io.BytesIO(self._client.fetch(urls, check_table).data or b"")) as members:
                table = read_table(next(members), name=CANCER_TABLE.name, header_has=("gene", "gene_name"))
        except FetchError, InputError:
            return {}
        symbols: dict[str, Matches] = defaultdict(dict)
        for gene, symbol in table[["gene", "gene_name"]].drop_duplicates().to_numpy().tolist():
            if ensembl_id := ensembl_id_of(gene):
                symbols[fold(symbol)][ensembl_id] = symbol
        return symbols


def _stored(**lookup: str) -> Matches:
    return dict(Protein.objects.filter(**lookup).exclude(ensembl_id="").values_list("ensembl_id", "name"))


def _read_hits(stream: BinaryIO) -> list[tuple[str, str, list[str]]]:
    """The Ensembl id, symbol and synonyms of each gene that a search found."""
    try:
        with unpacked(stream) as members:
            rows = [row for member in members for row in json.load(member)]
        hits = [
            (ensembl_id_of(row["Ensembl"]), str(row["Gene"]), _synonyms(row.get("Gene synonym")))
            for row in rows
        ]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError("its answer is not a list of genes") from error
    return [hit for hit in hits if hit[0]]


def _synonyms(value: Any) -> list[str]:
    return split_genes(value) if isinstance(value, str) else [str(name) for name in value or []]


@dataclass(frozen=True)
class Table:
    """One of the three tables that triage reads. Release 24 renamed their files."""

    name: str
    old_stem: str
    new_stem: str

    def urls(self, roots: list[str], release: str) -> list[str]:
        """Both the old and the new path, starting with the one that this release should have."""
        paths = [f"download/{self.old_stem}.tsv.zip", f"download/tsv/{self.new_stem}.tsv.zip"]
        if not 0 < release_rank(release) < FIRST_RELEASE_WITH_NEW_PATHS:
            paths.reverse()
        return [f"{root}/{path}" for root in roots for path in paths]


CANCER_TABLE = Table("cancer table", "pathology", "cancer_data")
TABLES = (
    Table("normal tissue table", "normal_tissue", "normal_ihc_data"),
    CANCER_TABLE,
    Table("subcellular table", "subcellular_location", "subcellular_location"),
)


def find_release(client: AtlasClient, request: SyncRequest) -> tuple[list[str], str]:
    """The URL roots of the tables, and their release. That is empty if neither the request nor XML has it."""
    asked, roots = request.release, client.hosts.roots(request.release)
    loaded = AtlasEntry.objects.order_by("pk").values_list("protein__ensembl_id", flat=True)
    genes = [*PROBED_GENES, *filter(None, map(ensembl_id_of, request.genes[:2])), *loaded[:2]]
    for gene in dict.fromkeys(genes):
        with suppress(NotFoundError, WebPageError):
            found = fetch_entry(client, gene, roots)
            return [found.download.url.rpartition("/")[0]], checked_release(found.release, asked)
    return roots, asked


def fetch_table(client: AtlasClient, table: Table, roots: list[str], release: str) -> Download | None:
    """None if the table has not changed since it was last loaded for this release."""
    urls = table.urls(roots, release)
    known = AtlasFile.objects.filter(release=release).in_bulk(urls)
    download = client.fetch(urls, check_table, known=known)
    return None if download.is_same_as(known.get(download.url)) else download
