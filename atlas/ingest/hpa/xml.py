"""Reads the Atlas's XML, one gene at a time and in constant memory.

Paths name direct children, since `data`, `image` and `level` mean different things in different places.
"""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import splitext
from typing import IO, Any

from lxml import etree

from atlas.catalog import vocabulary
from atlas.catalog.tissues import tissue_term
from atlas.catalog.vocabulary import ensembl_id_of
from atlas.errors import InputError, LimitError

MAX_ENTRY_BYTES = 64_000_000
COMPOSITE_SUFFIX = "_blue_red_green"
_SAFE_PARSING: dict[str, Any] = {"resolve_entities": False, "no_network": True, "load_dtd": False}
_IMAGE_URLS = "assayImage/image[@imageType='sampleImage']/imageUrl"

type Element = etree._Element


class NotAtlasXmlError(InputError):
    """Well-formed XML of another kind, such as the Atlas's schema."""


@dataclass(frozen=True)
class Grade:
    level: str
    intensity: str
    quantity: str
    location: str


@dataclass(frozen=True)
class Donor:
    """A patient's cores of one tissue, as histology by URL. Only cancers are graded per patient."""

    name: str
    sex: str
    age: int | None
    grade: Grade | None
    cores: dict[str, str]


@dataclass(frozen=True)
class TissueAssay:
    tissue: str
    is_cancer: bool
    cell_types: dict[str, Grade]
    donors: list[Donor]


@dataclass(frozen=True)
class CellAssay:
    cell_line: str
    locations: list[str]
    urls: list[str]


@dataclass(frozen=True)
class AntibodyEntry:
    name: str
    reliability: str
    tissues: list[TissueAssay]
    cell_lines: list[CellAssay]


@dataclass(frozen=True)
class GeneEntry:
    """`is_bare` marks an entry with names only. That is a fault: even an unstained gene has RNA data."""

    ensembl_id: str
    name: str
    synonyms: list[str]
    version: str
    reliability: str
    cell_reliability: str
    locations: dict[str, list[str]]
    antibodies: list[AntibodyEntry]
    is_bare: bool


def read_entries(stream: IO[bytes]) -> Iterator[GeneEntry]:
    """The entries of a whole document or of a bare `<entry>`. Raises InputError if the XML is cut off."""
    try:
        _check_root(stream)
        reader = _LimitedReader(stream)
        for _, entry in etree.iterparse(reader, tag="entry", remove_comments=True, **_SAFE_PARSING):
            parent = entry.getparent()
            if parent is None or parent.tag == "proteinAtlas":
                yield _gene(entry)
                reader.entry_bytes = 0
                entry.clear()
                while parent is not None and entry.getprevious() is not None:
                    del parent[0]
    except (etree.XMLSyntaxError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the XML is damaged or cut off: {error}") from error


def image_key(url: str) -> str:
    """Identifies an image among its antibody's by the file's stem, since hosts change between releases."""
    return splitext(file_name(url))[0].removesuffix(COMPOSITE_SUFFIX)


def file_name(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2][:200]


class _LimitedReader:
    """Refuses an entry too large to be a gene's, before it fills the memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.entry_bytes = stream, 0

    def read(self, size: int) -> bytes:
        chunk = self.stream.read(size)
        self.entry_bytes += len(chunk)
        if self.entry_bytes > MAX_ENTRY_BYTES:
            raise LimitError(f"one entry is larger than the limit of {MAX_ENTRY_BYTES // 1_000_000} MB")
        return chunk


def _check_root(stream: IO[bytes]) -> None:
    _, root = next(etree.iterparse(_LimitedReader(stream), events=["start"], **_SAFE_PARSING))
    stream.seek(0)
    if root.tag not in ("proteinAtlas", "entry"):
        raise NotAtlasXmlError(f"not the Atlas's gene XML: its root is <{etree.QName(root).localname}>")
    if root.getroottree().docinfo.doctype:
        raise InputError("the XML declares a DOCTYPE or entities, which the Atlas's files never do")


def _gene(entry: Element) -> GeneEntry:
    identifier = entry.find("identifier")
    ensembl_id = "" if identifier is None else ensembl_id_of(identifier.get("id", ""))
    reliability = _text(entry, "tissueExpression[@assayType='tissue']/verification")
    return GeneEntry(
        ensembl_id=ensembl_id,
        name=_text(entry, "name") or ensembl_id,
        synonyms=[name[:100] for name in _texts(entry, "synonym")],
        version=entry.get("version", ""),
        reliability=vocabulary.reliability_term(reliability),
        cell_reliability=vocabulary.reliability_term(_text(entry, "cellExpression/verification")),
        locations={
            status: _locations(entry, f"cellExpression/data/location[@status='{status}']")
            for status in ("main", "additional")
        },
        antibodies=[_antibody(element, reliability) for element in entry.iterfind("antibody[@id]")],
        is_bare=all(child.tag in ("name", "synonym", "identifier") for child in entry),
    )


def _antibody(antibody: Element, gene_reliability: str) -> AntibodyEntry:
    reliability = _text(antibody, "tissueExpression[@assayType='tissue']/verification") or gene_reliability
    return AntibodyEntry(
        name=antibody.get("id", "").strip().upper()[:100],
        reliability=vocabulary.reliability_term(reliability),
        tissues=[
            _tissue(data, is_cancer=assay.get("assayType") != "tissue")
            for assay in antibody.iterfind("tissueExpression")
            if assay.get("assayType") in ("tissue", "pathology", "cancer")
            for data in assay.iterfind("data[tissue]")
        ],
        cell_lines=[
            CellAssay(_text(data, "cellLine"), _locations(data, "location"), _texts(data, _IMAGE_URLS))
            for assay in antibody.iterfind("cellExpression/subAssay")
            if _has_standard_channels(assay)
            for data in assay.iterfind("data")
            if _text(data, "cellLine")
        ],
    )


def _has_standard_channels(assay: Element) -> bool:
    """Knock-down, GFP, cilia and sperm assays have other labels or other reference stains."""
    subtype = assay.get("subtype", "").lower()
    return assay.get("type") in ("human", "mouse") and "cilia" not in subtype and "sperm" not in subtype


def _tissue(data: Element, *, is_cancer: bool) -> TissueAssay:
    cells = [] if is_cancer else data.findall("tissueCell")  # A cancer's tally can be off by one.
    return TissueAssay(
        tissue=tissue_term(_text(data, "tissue"), is_cancer=is_cancer),
        is_cancer=is_cancer,
        cell_types={vocabulary.cell_type_term(_text(cell, "cellType")): _grade(cell) for cell in cells},
        donors=[
            _donor(patient, is_cancer) for patient in data.iterfind("patient") if _text(patient, "patientId")
        ],
    )


def _donor(patient: Element, is_cancer: bool) -> Donor:
    cores: dict[str, str] = {}
    for sample in patient.iterfind("sample"):
        terms = (term.get("tissueDescription", "") for term in sample.iterfind("snomedParameters/snomed"))
        cores |= dict.fromkeys(_texts(sample, _IMAGE_URLS), ";".join(sorted(terms))[:500])
    age = _text(patient, "age")
    return Donor(
        name=_text(patient, "patientId"),
        sex=_text(patient, "sex").lower()[:20],
        age=int(age) if age.isdecimal() and len(age) <= 3 else None,
        grade=_grade(patient) if is_cancer else None,
        cores=cores,
    )


def _grade(element: Element) -> Grade:
    return Grade(
        level=vocabulary.level_term(_text(element, "level[@type='staining']"))[:30],
        intensity=vocabulary.intensity_term(_text(element, "level[@type='intensity']"))[:30],
        quantity=vocabulary.quantity_term(_text(element, "quantity"))[:30],
        location=vocabulary.tissue_location_term(_text(element, "location"))[:60],
    )


def _locations(element: Element, path: str) -> list[str]:
    return vocabulary.location_terms(";".join(_texts(element, path)))


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()[:100]


def _texts(element: Element, path: str) -> list[str]:
    return [found.text.strip() for found in element.iterfind(path) if found.text and found.text.strip()]
