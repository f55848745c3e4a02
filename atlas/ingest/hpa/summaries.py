"""Stores each gene's summary labels for triage, from the XML or from the tables."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any

from atlas.catalog import vocabulary
from atlas.catalog.tissues import is_known_tissue
from atlas.catalog.vocabulary import release_rank
from atlas.ingest.batches import BatchWriter
from atlas.ingest.reconcile import Changes
from atlas.models import GeneSummary, Protein, Tissue
from imaging.vocabulary import LEVELS

UNKNOWN_TERMS = "Terms that Markerlens does not know, kept as they are"


def summary(kind: str, labels: dict[str, Any], *, reliability: str = "", antibody: str = "") -> GeneSummary:
    content = json.dumps([reliability, labels], sort_keys=True).encode()
    digest = hashlib.sha256(content).hexdigest()[:32]
    return GeneSummary(
        kind=kind, labels=labels, reliability=reliability[:30], antibody=antibody, digest=digest
    )


def store_summaries(
    writer: BatchWriter,
    summaries: dict[Protein, list[GeneSummary]],
    *,
    kinds: Collection[str],
    release: str,
    from_table: bool,
) -> Changes:
    """Replaces these genes' summaries of the same release and source. Call it in a transaction."""
    # A second load of the same genes waits here, and then finds the first one's rows.
    proteins = Protein.objects.filter(pk__in=[protein.pk for protein in summaries]).order_by("pk")
    list(proteins.select_for_update(no_key=True).values_list("pk"))
    rank = release_rank(release)
    for protein, rows in summaries.items():
        for row in rows:
            row.protein, row.release, row.release_rank, row.from_table = protein, release, rank, from_table
    existing = GeneSummary.objects.filter(
        protein__in=summaries, kind__in=kinds, release_rank=rank, from_table=from_table
    )
    return writer.reconcile(
        existing.defer("labels"),
        [row for rows in summaries.values() for row in rows],
        key=lambda row: (row.protein_id, row.kind, row.antibody, row.digest),
    )


def register_tissues(names: Iterable[tuple[str, bool]]) -> dict[tuple[str, bool], Tissue]:
    """Creates those that are missing, and returns all tissues by (name, is_cancer)."""
    stored = {(tissue.name, tissue.is_cancer): tissue for tissue in Tissue.objects.all()}
    for name, is_cancer in set(names) - set(stored):
        stored[name, is_cancer] = Tissue.objects.get_or_create(name=name, is_cancer=is_cancer)[0]
    return stored


def note_unknown_terms(
    writer: BatchWriter,
    *,
    tissues: Iterable[tuple[str, bool]] = (),
    levels: Iterable[str] = (),
    locations: Iterable[str] = (),
) -> None:
    unknown = [name for name, is_cancer in tissues if not is_known_tissue(name, is_cancer=is_cancer)]
    unknown += [level for level in levels if level not in (*LEVELS, *vocabulary.UNGRADED_LEVELS)]
    unknown += [location for location in locations if not vocabulary.is_known_location(location)]
    for term in unknown:
        writer.note(UNKNOWN_TERMS, term)
