"""Validates one row of a sample sheet: first its values, then its files."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import BinaryIO

from atlas.catalog import vocabulary
from atlas.catalog.cohorts import DEFAULT_COHORT
from atlas.catalog.genes import find_protein
from atlas.catalog.tissues import CANCERS, NORMAL_TISSUES, did_you_mean, is_known_tissue, tissue_term
from atlas.errors import InputError
from atlas.files.local import hash_stream
from atlas.files.sheets.sheet import REQUIRED_COLUMNS, Sheet, SheetRow
from atlas.files.sheets.sources import FileSource
from atlas.files.tables.values import fold, parse_condition
from atlas.ingest.batches import BatchWriter
from atlas.ingest.hpa.summaries import note_unknown_terms
from atlas.models import Cohort, Protein
from atlas.models.kinds import CORE, FIELD, ImageKind
from atlas.storage.blobs import store_stream
from imaging.errors import ImageError
from imaging.fluorescence.channels import parse_channel_order
from imaging.io import inspect_image
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

MAX_NAME_LENGTH = 100
UNMATCHED_GENES = "Genes that match no Atlas gene loaded so far, kept as your own proteins"
UNMATCHED_TISSUES = "Tissues that match no Atlas tissue, kept as your own"


@dataclass(frozen=True)
class RowValues:
    """A row's validated values, in standard terms. Only cores have the last three.

    `protein` is None for a gene not yet stored. `details` are further columns of the image. `labels` is None
    if the sheet has no label column, and earlier labels then stay.
    """

    kind: ImageKind
    cohort: str
    gene: str
    protein: Protein | None
    antibody: str
    details: dict[str, str]
    labels: dict[str, object] | None
    tissue: str = ""
    is_cancer: bool = False
    patient: str = ""


class RowChecker:
    def __init__(self, writer: BatchWriter, sheet: Sheet) -> None:
        self.writer, self.kind = writer, sheet.kind
        self._find_protein = cache(find_protein)

    def check(self, cells: dict[str, str]) -> RowValues:
        """Raises InputError or ImageError, naming the cell that is wrong."""
        if empty := [column for column in REQUIRED_COLUMNS[self.kind] if not cells[column]]:
            raise InputError(f"the {' and the '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty")
        cohort, gene = _name(cells, "cohort") or DEFAULT_COHORT, _name(cells, "gene")
        if fold(cohort) == fold(Cohort.ATLAS_NAME):
            raise InputError(f"the cohort {cohort} holds only what the Atlas's files list: name your study")
        protein = self._find_protein(gene)
        if protein is None or not protein.ensembl_id:
            self.writer.note(UNMATCHED_GENES, gene)
        subject = (cohort, gene, protein, _name(cells, "antibody"))
        if self.kind == "fields":
            details: dict[str, str] = {
                key: _name(cells, key) for key in ("cell_line", "channels") if key in cells
            }
            parse_channel_order(details.get("channels", ""))
            return RowValues(FIELD, *subject, details, self._field_labels(cells))
        condition = parse_condition(cells["condition"])
        if condition is None:
            raise InputError(f"the condition {cells['condition']!r} is neither normal nor cancer")
        is_cancer = condition == "cancer"
        tissue = self._tissue(_name(cells, "tissue"), is_cancer)
        column = "histology" if "histology" in cells else "subtype"
        details = {"histology": _name(cells, column, limit=500)} if column in cells else {}
        return RowValues(
            CORE, *subject, details, _core_labels(cells), tissue, is_cancer, _name(cells, "patient")
        )

    def _tissue(self, text: str, is_cancer: bool) -> str:
        tissue = tissue_term(text, is_cancer=is_cancer)[:MAX_NAME_LENGTH]
        if not is_known_tissue(tissue, is_cancer=is_cancer):
            self.writer.note(
                UNMATCHED_TISSUES, tissue + did_you_mean(tissue, CANCERS if is_cancer else NORMAL_TISSUES)
            )
        return tissue

    def _field_labels(self, cells: dict[str, str]) -> dict[str, object] | None:
        if "locations" not in cells:
            return None
        locations = vocabulary.location_terms(_name(cells, "locations", limit=500).replace(",", ";"))
        note_unknown_terms(self.writer, locations=locations)
        return {"locations": locations}


def _name(cells: dict[str, str], column: str, *, limit: int = MAX_NAME_LENGTH) -> str:
    text = " ".join(cells.get(column, "").split())
    if len(text) > limit:
        raise InputError(f"the {column} is longer than the limit of {limit} characters")
    if any(unicodedata.category(letter) == "Cc" for letter in text):
        raise InputError(f"the {column} {text!r} holds a control character")
    return text


def _core_labels(cells: dict[str, str]) -> dict[str, object] | None:
    if "level" not in cells and "location" not in cells:
        return None
    level = vocabulary.level_term(cells.get("level", ""))
    location = vocabulary.tissue_location_term(cells.get("location", ""))
    for column, term, known in (("level", level, LEVELS), ("location", location, TISSUE_LOCATIONS)):
        if term and term not in known:
            raise InputError(f"the {column} {cells[column]!r} is not one of {', '.join(known)}")
    return {"level": level, "location": location}


@dataclass(frozen=True)
class RowFile:
    path: PurePath
    sha256: str
    extension: str


@dataclass(frozen=True)
class RowFiles:
    images: list[RowFile]
    mask: RowFile | None

    def store(self, source: FileSource) -> None:
        for file in filter(None, (*self.images, self.mask)):
            if source.stored_image(file.path) is None:
                with source.open(file.path) as stream:
                    store_stream(stream, extension=file.extension, sha256=file.sha256)


def check_files(row: SheetRow, source: FileSource) -> RowFiles:
    """Reads each file's header, to refuse a non-image or an oversized image before it is stored."""
    return RowFiles(
        [_check_file(path, source) for path in row.files],
        _check_file(row.mask, source, is_mask=True) if row.mask else None,
    )


def checked_extension(stream: BinaryIO, path: PurePath, *, may_be_outline: bool) -> str:
    """The extension to store the file with. Raises ImageError if it is neither an image nor an outline."""
    is_outline = may_be_outline and path.suffix.lower() in (".geojson", ".json")
    return "geojson" if is_outline else inspect_image(stream).extension.lstrip(".")


def _check_file(path: PurePath, source: FileSource, *, is_mask: bool = False) -> RowFile:
    if stored := source.stored_image(path):
        return RowFile(path, *stored)
    try:
        with source.open(path) as stream:
            extension = checked_extension(stream, path, may_be_outline=is_mask)
            return RowFile(path, hash_stream(stream), extension)
    except (ImageError, OSError) as error:
        raise InputError(f"{path.name}: {getattr(error, 'strerror', None) or error}") from error
