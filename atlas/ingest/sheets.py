"""Loads a sample sheet with its images. A bad row is recorded, and the rest go on."""

import math
import time

from atlas.errors import InputError
from atlas.ingest.batches import BatchWriter, Outcome
from atlas.ingest.sheet_files import check_files
from atlas.ingest.sheet_images import image_key, store_row
from atlas.ingest.sheet_rows import RowChecker, RowFacts
from atlas.models import Priority
from atlas.sheets.sheet import Sheet, SheetRow
from atlas.sheets.sources import FileSource
from atlas.vocabulary import fold
from atlas.work.progress import Progress, no_progress
from atlas.work.wake import ANALYSES, wake
from imaging.errors import ImageError

WAKE_EVERY_SECONDS = 1


def load_sheet(
    writer: BatchWriter,
    sheet: Sheet,
    source: FileSource,
    *,
    has_pixels: bool = True,
    progress: Progress = no_progress,
) -> None:
    """Without `has_pixels`, which only a dry run may ask for, the source need only know its files' names."""
    sheet.require_columns()
    checker, seen = RowChecker(writer, sheet), _SeenImages()
    priority = Priority.of_sheet(len(sheet.table))
    woken_at = -math.inf
    for done, row in enumerate(sheet.rows(source)):
        progress(done / len(sheet.table), f"Loading {sheet.name}")
        try:
            if row.problem:
                raise InputError(row.problem)
            facts = checker.check(row.cells)
            files = check_files(row, source) if has_pixels else None
            seen.add(image_key(row, facts, files) if files else row.name, row, facts)
        except (InputError, ImageError) as error:
            writer.record(row.name, Outcome.FAILED, str(error), row=row.line)
            continue
        if writer.dry_run or files is None:
            writer.record(row.name, Outcome.VALID, row=row.line)
            continue
        files.store(source)
        store_row(writer, row, facts, files, priority=priority)
        if time.monotonic() > woken_at + WAKE_EVERY_SECONDS:
            wake(ANALYSES)
            woken_at = time.monotonic()
    if not writer.dry_run:
        wake(ANALYSES)


class _SeenImages:
    """Refuses a row that contradicts an earlier row about the same image."""

    def __init__(self) -> None:
        self._first: dict[tuple[object, ...], tuple[SheetRow, str]] = {}

    def add(self, key: str, row: SheetRow, facts: RowFacts) -> None:
        antibody = (fold(facts.cohort), facts.protein or fold(facts.gene), fold(facts.antibody))
        origin = (
            f"patient {facts.patient}, {'cancer' if facts.is_cancer else 'normal'}, {facts.tissue}"
            if facts.patient
            else f"cell line {facts.details.get('cell_line') or 'unknown'}"
        )
        if histology := facts.details.get("histology"):
            origin += f", {histology}"
        first, first_origin = self._first.setdefault((*antibody, key), (row, origin))
        if fold(origin) != fold(first_origin):
            raise InputError(f"line {first.line} gives the same image as {first_origin}")
        if row.settings != first.settings:
            raise InputError(f"line {first.line} gives the same image another mask, pixel size or channels")
