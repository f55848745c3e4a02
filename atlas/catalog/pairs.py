"""Pairs each cancer with the normal tissues and cell types that it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models.fields.json import KeyTransform

from atlas.catalog import tissues
from atlas.catalog.tissues import Normals, default_normals, did_you_mean, tissue_term, without_number
from atlas.catalog.vocabulary import cell_type_term
from atlas.errors import InputError
from atlas.models import GeneSummary, Tissue


@dataclass(frozen=True)
class Pair:
    """A cancer with its normal tissues. An empty list of cell types means all of them."""

    cancer: str
    normals: Normals
    is_default: bool

    def cell_types_of(self, tissue: str) -> list[str] | None:
        """The cell types that count in a stored normal tissue, or None if it is not part of this pair."""
        return self.normals.get(tissue, self.normals.get(without_number(tissue)))

    def compares(self, normal: str, *, in_own_study: bool = False) -> bool:
        """Whether the cores of this stored normal tissue are compared with the cancer's.

        In a lab's own study, a default pair also includes the cancer's own site. For ovarian cancer that
        is ovary, where the Atlas's pair uses fallopian tube.
        """
        is_own_site = self.is_default and in_own_study and normal in tissues.own_site(self.cancer)
        return is_own_site or self.cell_types_of(normal) is not None

    def takes(self, tissue: str, *, is_cancer: bool, in_own_study: bool = False) -> bool:
        """Whether this tissue's cores are in either arm."""
        return tissue == self.cancer if is_cancer else self.compares(tissue, in_own_study=in_own_study)

    def normal_tissues(self) -> list[Tissue]:
        stored = Tissue.objects.filter(is_cancer=False).order_by("name")
        return [tissue for tissue in stored if self.cell_types_of(tissue.name) is not None]

    def core_tissues(self, *, in_own_study: bool = False) -> list[Tissue]:
        """The cancer, and then the normal tissues whose cores are compared with it."""
        stored = Tissue.objects.order_by("-is_cancer", "name")
        return [
            tissue
            for tissue in stored
            if self.takes(tissue.name, is_cancer=tissue.is_cancer, in_own_study=in_own_study)
        ]


def find_cancer(name: str) -> str:
    cancer = tissue_term(name, is_cancer=True)
    known = _known_cancers()
    if cancer not in known:
        raise InputError(f"Unknown cancer {name!r}{did_you_mean(cancer, known)}. Known: {', '.join(known)}")
    return cancer


def find_pair(cancer_name: str, *, normals: Sequence[str] = (), cell_types: Sequence[str] = ()) -> Pair:
    """The saved or default pair, with its tissues or cell types replaced where they are given."""
    cancer = find_cancer(cancer_name)
    saved = Tissue.objects.filter(name=cancer, is_cancer=True).values_list("normals", flat=True).first()
    default = saved or default_normals(cancer)
    names = [_find_normal(name) for name in normals] or list(default)
    chosen_types = [cell_type_term(name) for name in cell_types]
    chosen = {tissue: chosen_types or default.get(without_number(tissue), []) for tissue in names}
    pair = Pair(cancer, chosen, is_default=not (saved or normals))
    if chosen_types:
        _check_cell_types(pair, chosen_types)
    return pair


def pair_of(cancer: Tissue) -> Pair:
    """Like `find_pair`, for a stored cancer, without a query."""
    return Pair(cancer.name, cancer.normals or default_normals(cancer.name), is_default=not cancer.normals)


def save_pair(cancer_name: str, *, normals: Sequence[str], cell_types: Sequence[str] = ()) -> Pair:
    pair = find_pair(cancer_name, normals=normals, cell_types=cell_types)
    Tissue.objects.update_or_create(name=pair.cancer, is_cancer=True, defaults={"normals": pair.normals})
    return find_pair(pair.cancer)


def reset_pair(cancer_name: str) -> Pair:
    Tissue.objects.filter(name=find_cancer(cancer_name), is_cancer=True).update(normals={})
    return find_pair(cancer_name)


def all_pairs() -> list[Pair]:
    return [find_pair(cancer) for cancer in _known_cancers()]


def _known_cancers() -> tuple[str, ...]:
    own = Tissue.objects.filter(is_cancer=True).values_list("name", flat=True)
    return tuple(sorted({*tissues.CANCERS, *own}))


def _check_cell_types(pair: Pair, names: Sequence[str]) -> None:
    """Each cell type must occur in one of the pair's tissues, in the Atlas labels or the default pairs."""
    summaries = GeneSummary.objects.current().filter(kind=GeneSummary.Kind.NORMAL)
    labelled = {
        name
        for tissue in pair.normal_tissues()
        for cells in summaries.values_list(KeyTransform(tissue.name, "labels"), flat=True).distinct()
        for name in cells or ()
    }
    default = {
        name
        for normals in tissues.DEFAULT_NORMALS.values()
        for tissue in pair.normals
        for name in normals.get(without_number(tissue), ())
    }
    known = tuple(sorted(labelled | default))
    for name in names:
        if name not in known:
            raise InputError(
                f"Unknown cell type {name!r} in {' and '.join(pair.normals)}{did_you_mean(name, known)}. "
                f"Known: {', '.join(known) or 'none yet'}"
                + ("" if labelled else ". `markerlens sync --tables` loads all that the Atlas has")
            )


def _find_normal(name: str) -> str:
    tissue = tissue_term(name, is_cancer=False)
    stored = Tissue.objects.filter(name=tissue, is_cancer=False)
    if not tissues.is_known_tissue(tissue, is_cancer=False) and not stored:
        raise InputError(f"Unknown normal tissue {name!r}{did_you_mean(tissue, tissues.NORMAL_TISSUES)}")
    return tissue
