"""Analyses a list of fields or cores, and writes the tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module

from atlas.files.analyze.classifiers import read_models
from atlas.files.analyze.items import Item, Options, Outcome, Row, failure
from atlas.files.analyze.tables import Tables
from atlas.files.processes import map_in_order, reuse_freed_memory
from imaging.errors import ImageError

# Each is imported only when it is used: together they would double the start-up time.
KINDS = {"fields": "atlas.files.analyze.fields", "tissue": "atlas.files.analyze.cores"}
WRITTEN = {
    "fields": (
        *("fields.csv", "cells.csv", "features.csv", "field_features.csv"),
        *("proteins.csv", "locations.csv", "masks"),
    ),
    "tissue": ("tissue.csv", "features.csv"),
}
KILLED = failure("the process that analysed it was killed, perhaps for lack of memory")


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)


def analyze_items(
    items: Sequence[Item],
    *,
    kind: str,
    options: Options,
    jobs: int | None,
    progress: Callable[[float, str], None],
) -> Summary:
    module = import_module(KINDS[kind])
    read_models.cache_clear()
    read_models(options.models, kind)  # A wrong file is refused once, before any work.
    subject = module.COLUMNS[0]
    # A sheet's own label, such as `level`, must not pass for a result.
    kept = {
        column: f"sheet_{column}" if column in module.COLUMNS else column
        for item in items
        for column in item.sheet
        if column != subject
    }
    options.out.mkdir(parents=True, exist_ok=True)
    outcomes = map_in_order(partial(_analyze, kind=kind, options=options), items, jobs=jobs, if_killed=KILLED)
    summary, rows, written = Summary(), list[Row](), set[tuple[str, str]]()
    with Tables(options.out) as tables:
        tables.start(f"{kind}.csv", list(dict.fromkeys([subject, *kept.values(), *module.COLUMNS])))
        for name, columns in module.TABLES.items():
            tables.start(name, columns)
        for item, outcome in zip(items, outcomes, strict=True):
            row = {name: item.sheet.get(column, "") for column, name in kept.items()}
            rows.append(row | outcome.row | {subject: item.title})
            tables.add(f"{kind}.csv", rows[-1:])
            for name, more in outcome.tables.items():
                if (name, item.title) not in written:  # A sheet may list an image under two genes.
                    tables.add(name, ({subject: item.title, **entry} for entry in more))
                    written.add((name, item.title))
            _count(summary, item, outcome.row)
            progress(len(rows) / len(items), f"Analysed {len(rows):,} of {len(items):,}")
        if (options.features or options.patch_features) and "features.csv" not in tables.names:
            tables.start("features.csv", [subject])
        if kind == "fields" and "gene" in kept:
            proteins = import_module("atlas.files.analyze.proteins")
            tables.start("proteins.csv", proteins.COLUMNS)
            tables.add("proteins.csv", proteins.protein_rows(rows))
        summary.tables = tables.names
    return summary


def _analyze(item: Item, *, kind: str, options: Options) -> Outcome:
    if item.problem:
        return failure(item.problem)
    reuse_freed_memory()
    try:
        return import_module(KINDS[kind]).analyze_item(item, options)
    except ImageError as error:
        return failure(str(error))
    except OSError as error:
        return failure(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:  # One image must not cost the user the rest of the batch.
        return failure(f"{type(error).__name__}: {error}")


def _count(summary: Summary, item: Item, row: Row) -> None:
    summary.statuses[row["status"]] += 1
    if row["status"] != "ok":
        summary.problems.append(f"{item.title}: {row['status']}: {row['reason']}")
