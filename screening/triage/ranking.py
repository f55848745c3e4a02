"""Ranks proteins by the Atlas's own labels.

Normal tissue has one label for all donors, so this gives an order and no P value.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from django.db.models.fields.json import KeyTransform

from atlas.catalog.genes import find_protein
from atlas.catalog.pairs import Pair
from atlas.catalog.vocabulary import RELIABILITIES
from atlas.errors import InputError
from atlas.files.tables.writing import write_csv
from atlas.models import GeneSummary, Protein
from imaging.vocabulary import LEVELS
from screening.models import TriageRecord

DIRECTIONS = ("both", "gain", "loss")
DEFAULT_TOP = 50
TRIAGE_FILES = ("triage.csv", "genes.txt")
Kind = GeneSummary.Kind


@dataclass(frozen=True)
class TriageRow:
    """Levels run from 0 to 3. A gene that is not ranked has a `reason` and no `rank`."""

    gene: str
    name: str = ""
    normal_level: float | None = None
    cancer_level: float | None = None
    effect: float | None = None
    cancer_patients: int | None = None
    rank: int | None = None
    reliability: str = ""
    release: str = ""
    antibodies: str = ""
    reason: str = ""


def triage(
    pair: Pair, *, genes: Sequence[str] = (), direction: str = "both", min_reliability: str = ""
) -> list[TriageRow]:
    """Ranks genes by mean level in cancer minus that in normal tissue, on the Atlas's scale of 0 to 3.

    Rows run from the greatest gain to the greatest loss. Rank 1 is the greatest change in `direction`.
    Each of `genes` gets a row, with a reason if it is not ranked.
    """
    asked, unmatched = _resolve(genes)
    rows = _labelled_genes(pair, list(asked) if genes else None)
    if not rows and not genes:
        normals = (f"{tissue} ({', '.join(cells) or 'any cells'})" for tissue, cells in pair.normals.items())
        raise InputError(
            f"No gene has Atlas labels for both {pair.cancer} and {' or '.join(normals)}. Check these names, "
            "or load the Atlas's tables with `markerlens sync --tables` or `markerlens ingest`"
        )
    record = TriageRecord.objects.get_or_create(cancer=pair.cancer, defaults={"genes": len(rows)})[0]
    TriageRecord.objects.filter(pk=record.pk, genes__lt=len(rows)).update(genes=len(rows))

    missing = f"no release has labels for both {pair.cancer} and its normal cell types"
    unmatched += [
        TriageRow(row.gene, row.name, reason=missing) for pk, row in asked.items() if pk not in rows
    ]
    filtered = [
        replace(row, reason=_exclusion_reason(row, direction, min_reliability)) for row in rows.values()
    ]
    kept = sorted(
        (row for row in filtered if not row.reason),
        key=lambda row: (-abs(row.effect or 0), -(row.cancer_patients or 0), row.gene),
    )
    ranked = [replace(row, rank=rank) for rank, row in enumerate(kept, 1)]
    ranked.sort(key=lambda row: (-(row.effect or 0), (row.rank or 0) * (-1 if (row.effect or 0) < 0 else 1)))
    return [*ranked, *(row for row in filtered if row.reason and genes), *unmatched]


def top_genes(rows: Sequence[TriageRow], count: int) -> list[TriageRow]:
    return sorted((row for row in rows if row.rank and row.rank <= count), key=lambda row: row.rank or 0)


def why_unranked(rows: Sequence[TriageRow]) -> list[str]:
    return [f"{row.name or row.gene}: {row.reason}" for row in rows if row.reason]


def write_triage(rows: Sequence[TriageRow], folder: Path, *, top: int) -> None:
    """Writes triage.csv, and the leading genes as genes.txt."""
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(map(asdict, rows), columns=[column.name for column in fields(TriageRow)])
    write_csv(table.astype({"rank": "Int64", "cancer_patients": "Int64"}), folder / "triage.csv")
    (folder / "genes.txt").write_text("".join(f"{row.gene}\n" for row in top_genes(rows, top)), "utf-8")


def _resolve(genes: Sequence[str]) -> tuple[dict[int, Protein], list[TriageRow]]:
    found, unmatched = {}, []
    for gene in genes:
        try:
            if protein := find_protein(gene):
                found[protein.pk] = protein
            else:
                unmatched.append(TriageRow(gene, reason="not a gene of the Atlas files loaded so far"))
        except InputError as error:
            unmatched.append(TriageRow(gene, reason=str(error)))
    return found, unmatched


def _exclusion_reason(row: TriageRow, direction: str, min_reliability: str) -> str:
    if min_reliability and row.reliability not in RELIABILITIES[RELIABILITIES.index(min_reliability) :]:
        return f"its reliability is {row.reliability or 'not graded'}"
    if direction != "both" and (row.effect or 0) * (1 if direction == "gain" else -1) <= 0:
        return f"not a {direction}"
    return ""


def _labelled_genes(pair: Pair, proteins: list[int] | None) -> dict[int, TriageRow]:
    """Each gene from its newest release that has both arms. In one release, tables outrank XML."""
    normals = dict(_normal_levels(pair, proteins))
    by_source = defaultdict(list)
    for source, release, _, (counts,) in _labels(Kind.CANCER, [pair.cancer], proteins):
        if counts and any(counts) and source in normals:
            protein, release_rank, from_table, antibody = source
            by_source[protein, release_rank, from_table].append((antibody, release, counts, *normals[source]))
    newest = {source[0]: by_source[source] for source in sorted(by_source)}
    names = {
        pk: (gene or name, name) for pk, gene, name in Protein.objects.values_list("pk", "ensembl_id", "name")
    }
    return {protein: _row(*names[protein], assays) for protein, assays in newest.items()}


def _row(gene: str, name: str, assays: list[tuple[Any, ...]]) -> TriageRow:
    """Averages over antibodies, each compared with its own normal staining."""
    antibodies, releases, counts, normal_levels, grades = zip(*assays, strict=True)
    normal = fmean(normal_levels)
    cancer = fmean(fmean(range(len(LEVELS)), weights=patients) for patients in counts)
    return TriageRow(
        gene,
        name,
        normal_level=round(normal, 4),
        cancer_level=round(cancer, 4),
        effect=round(cancer - normal, 4) + 0.0,
        cancer_patients=max(map(sum, counts)),
        reliability=grades[0],
        release=releases[0],
        antibodies=";".join(sorted(antibodies)),
    )


def _normal_levels(pair: Pair, proteins: list[int] | None) -> Iterator[tuple[Any, tuple[float, str]]]:
    tissues = [tissue.name for tissue in pair.normal_tissues()]
    wanted = [pair.cell_types_of(tissue) for tissue in tissues]
    for source, _, reliability, labels in _labels(Kind.NORMAL, tissues, proteins):
        by_tissue = (
            [
                LEVELS.index(level)
                for name, level in (cells or {}).items()
                if level in LEVELS and (not types or name in types)
            ]
            for cells, types in zip(labels, wanted, strict=True)
        )
        if means := [fmean(levels) for levels in by_tissue if levels]:
            yield source, (fmean(means), reliability)


def _labels(kind: str, tissues: list[str], proteins: list[int] | None) -> Iterator[tuple[Any, str, str, Any]]:
    """The source, release, reliability and these tissues' labels of each summary."""
    summaries = GeneSummary.objects.current().filter(kind=kind)
    if proteins is not None:
        summaries = summaries.filter(protein__in=proteins)
    columns = ("protein", "release_rank", "from_table", "antibody", "release", "reliability")
    for row in summaries.values_list(*columns, *(KeyTransform(name, "labels") for name in tissues)):
        yield row[:4], row[4], row[5], row[6:]
