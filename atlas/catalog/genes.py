"""Finds proteins by Ensembl id, symbol or synonym, and stores the Atlas's names for them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from django.db import transaction

from atlas.catalog.vocabulary import ensembl_id_of, release_rank
from atlas.errors import InputError
from atlas.files.tables.values import DATE_GENE_MESSAGE, fold, looks_like_date
from atlas.models import Protein, Synonym


def find_protein(text: str) -> Protein | None:
    """By Ensembl id, else symbol, else synonym. Raises InputError if the text could mean several."""
    if ensembl_id := ensembl_id_of(text):
        return Protein.objects.filter(ensembl_id=ensembl_id).first()
    name = fold(text)
    proteins = Protein.objects.order_by("ensembl_id")
    matches = list(proteins.filter(folded_name=name) or proteins.filter(synonyms__folded_name=name))
    # A lab's own protein sorts first, and keeps the name that its images were stored under.
    if len(matches) > 1 and matches[0].ensembl_id:
        raise ambiguous_gene(text, {protein.ensembl_id: protein.name for protein in matches})
    if not matches and looks_like_date(text):
        raise InputError(DATE_GENE_MESSAGE.format(gene=text))
    return matches[0] if matches else None


def ambiguous_gene(text: str, names: Mapping[str, str]) -> InputError:
    options = ", ".join(f"{names[ensembl_id]} ({ensembl_id})" for ensembl_id in sorted(names))
    return InputError(f"the gene {text!r} could be {options}: give its Ensembl id")


def create_own_protein(text: str) -> Protein:
    """Stores a lab's protein that is in none of the Atlas files loaded so far."""
    if ensembl_id := ensembl_id_of(text):
        names = {"name": ensembl_id, "folded_name": fold(ensembl_id)}
        return Protein.objects.get_or_create(ensembl_id=ensembl_id, defaults=names)[0]
    return Protein.objects.get_or_create(ensembl_id="", folded_name=fold(text), defaults={"name": text})[0]


@transaction.atomic
def register_atlas_proteins(names: Mapping[str, str], *, release: str) -> dict[str, Protein]:
    """The proteins with these Ensembl ids, created or renamed. A former symbol stays as a synonym."""
    rank = release_rank(release)
    stored = Protein.objects.filter(ensembl_id__in=names)
    known = set(stored.values_list("ensembl_id", flat=True))
    new = {ensembl_id: name for ensembl_id, name in names.items() if ensembl_id not in known}
    # A sheet may have created some by name, before the Atlas's files were loaded.
    uses = Counter(map(fold, new.values()))
    ids = {fold(name): ensembl_id for ensembl_id, name in new.items() if uses[fold(name)] == 1}
    for protein in Protein.objects.filter(ensembl_id="", folded_name__in=ids):
        protein.ensembl_id = ids[protein.folded_name]
        protein.save(update_fields=["ensembl_id"])
    rows = (
        Protein(ensembl_id=key, name=name, folded_name=fold(name), name_release=rank)
        for key, name in new.items()
    )
    Protein.objects.bulk_create(rows, ignore_conflicts=True)
    proteins = {protein.ensembl_id: protein for protein in stored}
    for ensembl_id, protein in proteins.items():
        name = names[ensembl_id]
        if name != protein.name:
            newer, older = (name, protein.name) if rank >= protein.name_release else (protein.name, name)
            add_synonyms(protein, [older])
            protein.name, protein.folded_name = newer, fold(newer)
            protein.save(update_fields=["name", "folded_name"])
    stored.filter(name_release__lt=rank).update(name_release=rank)
    return proteins


def add_synonyms(protein: Protein, names: Iterable[str]) -> None:
    rows = (
        Synonym(protein=protein, name=name, folded_name=fold(name))
        for name in names
        if not ensembl_id_of(name)
    )
    Synonym.objects.bulk_create(rows, ignore_conflicts=True)
