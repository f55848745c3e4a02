"""Finds the Ensembl id of a symbol or synonym, asking the Atlas for what is not known here."""

import io
import json
from collections import defaultdict
from functools import cached_property
from typing import Any, BinaryIO
from urllib.parse import urlencode

from atlas.catalog.gene_lists import COLON_MARKERS, split_genes
from atlas.catalog.genes import ambiguous_gene, ensembl_id_of
from atlas.errors import InputError
from atlas.files.tables.reading import read_table
from atlas.files.tables.values import DATE_GENE_MESSAGE, fold, looks_like_date
from atlas.ingest.files import check_table, unpacked
from atlas.models import Protein
from atlas.sync.client import AtlasClient
from atlas.sync.errors import FetchError
from atlas.sync.tables import CANCER_TABLE

# Symbols by Ensembl id.
Matches = dict[str, str]


class GeneNames:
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
            _stored(folded_name=fold(text)) or self._asked(text) or _stored(synonyms__folded_name=fold(text))
        )
        if len(matches) > 1:
            raise ambiguous_gene(text, matches)
        if not matches:
            raise InputError(self._why_unknown(text))
        return next(iter(matches))

    def _why_unknown(self, text: str) -> str:
        if looks_like_date(text):
            return DATE_GENE_MESSAGE.format(gene=text)
        if self._search_problem:
            return (
                f"unknown gene: it is not a symbol known here, and the Atlas's search fails "
                f"({self._search_problem}). Give its Ensembl id"
            )
        return "unknown gene: the Atlas has no such symbol or synonym"

    def _asked(self, text: str) -> Matches:
        """Mirrors have no search, and the Atlas's own refuses some networks. Its tables list symbols too."""
        if not self._search_problem:
            try:
                return self._searched(text)
            except FetchError as error:
                self._search_problem = str(error)
        return self._symbols_in_table.get(fold(text), {})

    def _searched(self, text: str) -> Matches:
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
            (ensembl_id_of(row["Ensembl"]), str(row["Gene"]), _listed(row.get("Gene synonym")))
            for row in rows
        ]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError("its answer is not a list of genes") from error
    return [hit for hit in hits if hit[0]]


def _listed(value: Any) -> list[str]:
    return split_genes(value) if isinstance(value, str) else [str(name) for name in value or []]
