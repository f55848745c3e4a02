"""Loads the Atlas's tables of normal tissue, cancer and subcellular location, in any release's layout."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd
from django.db import transaction

from atlas.catalog import vocabulary
from atlas.catalog.genes import register_atlas_proteins
from atlas.catalog.tissues import tissue_term
from atlas.catalog.vocabulary import ensembl_id_of
from atlas.files.tables.reading import parse_numbers
from atlas.ingest.batches import BatchWriter, Outcome
from atlas.ingest.hpa.summaries import note_unknown_terms, register_tissues, store_summaries, summary
from atlas.ingest.reconcile import Changes
from atlas.models import GeneSummary
from imaging.vocabulary import LEVELS

Kind = GeneSummary.Kind
GENES_PER_TRANSACTION = 500
GRADE_COLUMNS = ("enhanced", "validated", "supported", "approved", "uncertain")
COLUMNS_OF_KIND = {
    Kind.NORMAL: {"tissue", "cell_type", "level"},
    Kind.CANCER: {"cancer", *LEVELS},
    Kind.SUBCELLULAR: {"reliability", "approved", "uncertain"},
}

type Labels = dict[str, dict[str, Any]]


def table_kind(columns: Collection[str]) -> str | None:
    """Which Atlas table has these columns. A sample sheet has some of them too, but also names images."""
    if {"gene", "gene_name"} <= set(columns) and not {"image", "field", "patient"} & set(columns):
        return next((kind for kind, needed in COLUMNS_OF_KIND.items() if needed <= set(columns)), None)
    return None


def load_table(writer: BatchWriter, table: pd.DataFrame, *, kind: str, name: str, release: str) -> None:
    table = table.assign(id=_each_distinct(table["gene"], ensembl_id_of))
    problems = [
        (line, f"{gene!r} is not an Ensembl gene id")
        for line, gene in table["gene"][table["id"] == ""].items()
    ]
    if kind == Kind.CANCER:
        problems += [
            (line, f"{text!r} under {level} is not a count of patients")
            for level, _, bad in _counts(table)
            for line, text in table[level][bad].items()
        ]
    for line, reason in problems:
        writer.record(name, Outcome.FAILED, reason, row=line)
    table = table.drop(index={line for line, _ in problems})
    if table.empty:
        writer.record(name, Outcome.FAILED, "the table lists no gene")
        return

    readers = {Kind.NORMAL: _normal_labels, Kind.CANCER: _cancer_labels, Kind.SUBCELLULAR: _location_labels}
    labels = readers[Kind(kind)](writer, table)
    genes = table.drop_duplicates("id").set_index("id")
    description = f"{len(genes):,} genes of release {release or 'unknown'}"
    if writer.dry_run:
        writer.record(name, Outcome.VALID, description)
        return
    changes = Changes()
    for start in range(0, len(genes), GENES_PER_TRANSACTION):
        part = genes.iloc[start : start + GENES_PER_TRANSACTION]
        changes += _store_genes(writer, part, labels, kind, release)
    writer.record(name, changes.outcome, description)


def _store_genes(
    writer: BatchWriter, genes: pd.DataFrame, labels: Labels, kind: str, release: str
) -> Changes:
    grades = genes["reliability"] if "reliability" in genes else pd.Series("", index=genes.index)
    rows = {
        gene: [summary(kind, labels[gene], reliability=vocabulary.reliability_term(grade))]
        if gene in labels
        else []
        for gene, grade in grades.items()
    }
    names = {gene: name[:100] or gene for gene, name in genes["gene_name"].items()}
    with transaction.atomic():
        proteins = register_atlas_proteins(names, release=release)
        by_protein = {proteins[gene]: summaries for gene, summaries in rows.items()}
        return store_summaries(writer, by_protein, kinds=[kind], release=release, from_table=True)


def _each_distinct(column: pd.Series, convert: Callable[[str], str]) -> pd.Series:
    return column.map({text: convert(text) for text in column.unique()})


def _tissues(writer: BatchWriter, column: pd.Series, *, is_cancer: bool) -> pd.Series:
    """The standard tissue names. The placeholder rows of an unstained gene get an empty name."""
    names = _each_distinct(column, lambda text: tissue_term(text[:100], is_cancer=is_cancer))
    names = names.replace({"n/a": "", "na": ""})
    found = {(name, is_cancer) for name in names.unique() if name}
    note_unknown_terms(writer, tissues=found)
    if not writer.dry_run:
        register_tissues(found)
    return names


def _normal_labels(writer: BatchWriter, table: pd.DataFrame) -> Labels:
    tissues = _tissues(writer, table.get("ihc_tissue_name", table["tissue"]), is_cancer=False)
    cell_types = _each_distinct(table["cell_type"], vocabulary.cell_type_term)
    levels = _each_distinct(table["level"], vocabulary.level_term)
    note_unknown_terms(writer, levels=levels.unique())
    labels: Labels = defaultdict(dict)
    columns = (column.tolist() for column in (table["id"], tissues, cell_types, levels))
    for gene, tissue, cell_type, level in zip(*columns, strict=True):
        if tissue and level:
            labels[gene].setdefault(tissue, {})[cell_type] = level
    return labels


def _counts(table: pd.DataFrame) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    for level in LEVELS:
        counts, bad = parse_numbers(table[level])
        yield level, counts, bad | (counts < 0) | (counts % 1 > 0) | (counts > 1e6)


def _cancer_labels(writer: BatchWriter, table: pd.DataFrame) -> Labels:
    cancers = _tissues(writer, table["cancer"], is_cancer=True)
    counts = pd.DataFrame({level: counts for level, counts, _ in _counts(table)}).fillna(0).astype(int)
    labels: Labels = defaultdict(dict)
    columns = (table["id"].tolist(), cancers.tolist(), counts.to_numpy().tolist())
    for gene, cancer, patients in zip(*columns, strict=True):
        if cancer and any(patients):  # No counts means not stained, which is not "not detected".
            labels[gene][cancer] = patients
    return labels


def _location_labels(writer: BatchWriter, table: pd.DataFrame) -> Labels:
    """Up to release 18 locations are listed by grade only, and all count as main."""
    columns = ["main_location"] if "main_location" in table else GRADE_COLUMNS
    labels = {
        row["id"]: {
            "main": vocabulary.location_terms(";".join(row.get(column, "") for column in columns)),
            "additional": vocabulary.location_terms(row.get("additional_location", "")),
        }
        for row in table.to_dict("records")
    }
    note_unknown_terms(
        writer, locations={name for gene in labels.values() for name in gene["main"] + gene["additional"]}
    )
    return labels
