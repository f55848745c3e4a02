"""Checks what a sheet's row says, and puts it in known terms. Nothing is written."""

import unicodedata
from dataclasses import dataclass
from functools import cache

from atlas import vocabulary
from atlas.cohorts import DEFAULT_COHORT
from atlas.errors import InputError
from atlas.genes import find_protein
from atlas.ingest.batches import BatchWriter
from atlas.ingest.summaries import note_unknown_terms
from atlas.models import Cohort, Protein
from atlas.sheets.sheet import REQUIRED_COLUMNS, Sheet
from atlas.tabular.values import parse_condition
from atlas.tissues import CANCERS, NORMAL_TISSUES, did_you_mean, is_known_tissue, tissue_term
from imaging.fluorescence.channels import parse_channel_order
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

MAX_NAME_LENGTH = 100
UNMATCHED_GENES = "Genes that match no Atlas gene loaded so far, kept as your own proteins"
UNMATCHED_TISSUES = "Tissues that match no Atlas tissue, kept as your own"


@dataclass(frozen=True)
class RowFacts:
    """`protein` is None for a gene not yet stored. `details` are further fields of the image.

    `labels` is None where the sheet has no label column, and so leaves earlier labels alone.
    """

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

    def check(self, cells: dict[str, str]) -> RowFacts:
        """Raises InputError or ImageError, naming the cell that is wrong."""
        if empty := [column for column in REQUIRED_COLUMNS[self.kind] if not cells[column]]:
            raise InputError(f"the {' and the '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty")
        cohort, gene = _name(cells, "cohort") or DEFAULT_COHORT, _name(cells, "gene")
        if vocabulary.fold(cohort) == vocabulary.fold(Cohort.ATLAS_NAME):
            raise InputError(f"the cohort {cohort} holds only what the Atlas's files list: name your study")
        protein = self._find_protein(gene)
        if protein is None or not protein.ensembl_id:
            self.writer.note(UNMATCHED_GENES, gene)
        subject = (cohort, gene, protein, _name(cells, "antibody"))
        if self.kind == "fields":
            return RowFacts(*subject, _field_details(cells), self._field_labels(cells))
        condition = parse_condition(cells["condition"])
        if condition is None:
            raise InputError(f"the condition {cells['condition']!r} is neither normal nor cancer")
        is_cancer = condition == "cancer"
        tissue = self._tissue(_name(cells, "tissue"), is_cancer)
        return RowFacts(
            *subject, _core_details(cells), _core_labels(cells), tissue, is_cancer, _name(cells, "patient")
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


def _field_details(cells: dict[str, str]) -> dict[str, str]:
    details: dict[str, str] = {
        column: _name(cells, column) for column in ("cell_line", "channels") if column in cells
    }
    parse_channel_order(details.get("channels", ""))
    return details


def _core_details(cells: dict[str, str]) -> dict[str, str]:
    column = next((column for column in ("histology", "subtype") if column in cells), None)
    return {"histology": _name(cells, column, limit=500)} if column else {}


def _core_labels(cells: dict[str, str]) -> dict[str, object] | None:
    if "level" not in cells and "location" not in cells:
        return None
    level = vocabulary.level_term(cells.get("level", ""))
    location = vocabulary.tissue_location_term(cells.get("location", ""))
    for column, term, known in (("level", level, LEVELS), ("location", location, TISSUE_LOCATIONS)):
        if term and term not in known:
            raise InputError(f"the {column} {cells[column]!r} is not one of {', '.join(known)}")
    return {"level": level, "location": location}
