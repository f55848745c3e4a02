"""Picks one comparison out of a score table that holds several."""

from collections.abc import Callable, Sequence

import pandas as pd

from atlas.catalog.tissues import default_normals, is_known_tissue, own_site, tissue_term, without_number
from atlas.errors import InputError
from atlas.files.tables.values import fold
from screening.scores.reading import ACCESSION


def select_scores(
    scores: pd.DataFrame,
    *,
    cancer: str,
    cohort: str,
    subtype: str,
    normals: Sequence[str],
    genes: Sequence[str],
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The chosen rows, and a count of the others by reason. Without a `tissue` column, any cancer matches."""
    is_cancer = scores["condition"] == "cancer"
    wanted: dict[str, pd.Series] = {}
    if cohort:
        wanted["of another cohort"] = _where(scores, "cohort", lambda text: fold(text) == fold(cohort))
    names = {tissue_term(name, is_cancer=False) for name in normals}
    if "tissue" in scores:
        scores = scores.assign(tissue=_tissue_terms(scores["tissue"], is_cancer))
        if cancer := cancer and tissue_term(cancer, is_cancer=True):
            wanted["of another cancer"] = scores["tissue"].isin([cancer, ""]) | ~is_cancer
        if not names and "review_id" not in scores:  # A run's inputs hold the pair that it was given.
            names = _normals_of(cancer) if cancer else _implied_normals(scores["tissue"], is_cancer)
    if names:
        paired = _where(scores, "tissue", lambda name: not name or bool({name, without_number(name)} & names))
        wanted["of another normal tissue"] = paired | is_cancer
    if subtype:
        column = "subtype" if "subtype" in scores else "histology"
        wanted["of another subtype"] = (
            _where(scores, column, lambda text: fold(subtype) in fold(text)) | ~is_cancer
        )
    if genes:
        listed = set(map(_gene_key, genes))
        by_gene, by_name = (
            _where(scores, column, lambda text: fold(text) in listed) for column in ("gene", "name")
        )
        wanted["of other genes"] = by_gene | by_name

    kept, left_out = pd.Series(True, index=scores.index), {}
    for reason, matches in wanted.items():
        if dropped := int((kept & ~matches).sum()):
            left_out[reason] = dropped
        kept &= matches
    if not kept.any():
        raise InputError(
            f"No row is left: {', '.join(f'{rows:,} are {why}' for why, rows in left_out.items())}"
        )
    return (scores[kept] if left_out else scores), left_out


def note_absent_genes(scores: pd.DataFrame, genes: Sequence[str]) -> list[str]:
    """A note that names those of `genes` that have no row, if there are any."""
    known = {fold(text) for column in ("gene", "name") if genes for text in scores[column].unique()}
    absent = [gene for gene in genes if _gene_key(gene) not in known]
    return [f"Asked for, but without scores in this comparison: {', '.join(absent)}"] if absent else []


def _gene_key(gene: str) -> str:
    """An Ensembl id loses its version, as it does in the table."""
    accession = ACCESSION.fullmatch(gene.strip())
    return fold((accession and accession[1]) or gene)


def _where(scores: pd.DataFrame, column: str, matches: Callable[[str], bool]) -> pd.Series:
    if column not in scores:
        raise InputError(f"The scores have no {column} column to choose by")
    return scores[column].isin([text for text in scores[column].unique() if matches(text)])


def _tissue_terms(tissues: pd.Series, is_cancer: pd.Series) -> pd.Series:
    """One name for each tissue, however it is spelt, as in a sheet that is stored."""
    as_normal, as_cancer = (
        tissues.map({text: tissue_term(text, is_cancer=arm) for text in tissues.unique()})
        for arm in (False, True)
    )
    return as_normal.mask(is_cancer, as_cancer)


def _normals_of(cancer: str) -> set[str]:
    return {*own_site(cancer), *default_normals(cancer)}


def _implied_normals(tissues: pd.Series, is_cancer: pd.Series) -> set[str]:
    """If the table holds one cancer and its normal tissue, other organs are left out of the normal arm."""
    cancers, normals = set(tissues[is_cancer].unique()) - {""}, set(tissues[~is_cancer].unique())
    paired = _normals_of(*cancers) if len(cancers) == 1 else set()
    if paired.isdisjoint(map(without_number, normals)):
        return set()
    return paired | {name for name in normals if not is_known_tissue(name, is_cancer=False)}
