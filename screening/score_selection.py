"""Picks one comparison out of a score table that holds several."""

from collections.abc import Callable, Sequence

import pandas as pd

from atlas.errors import InputError
from atlas.tissues import default_normals, tissue_term, without_number
from atlas.vocabulary import fold


def select_scores(
    scores: pd.DataFrame,
    *,
    cancer: str,
    cohort: str,
    subtype: str,
    normals: Sequence[str],
    genes: Sequence[str],
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that were asked for, and the others by reason. Without a `tissue` column, any cancer fits."""
    is_cancer = scores["condition"] == "cancer"
    wanted: dict[str, pd.Series] = {}
    if cohort:
        wanted["of another cohort"] = _where(scores, "cohort", lambda text: fold(text) == fold(cohort))
    cancer = cancer and tissue_term(cancer, is_cancer=True)
    if cancer and "tissue" in scores:
        same = _where(scores, "tissue", lambda text: tissue_term(text, is_cancer=True) == cancer)
        wanted["of another cancer"] = same | ~is_cancer
    if normals or (cancer and "tissue" in scores):
        names = {tissue_term(name, is_cancer=False) for name in normals} or {cancer, *default_normals(cancer)}
        paired = _where(
            scores,
            "tissue",
            lambda text: bool({name := tissue_term(text, is_cancer=False), without_number(name)} & names),
        )
        wanted["of another normal tissue"] = paired | is_cancer
    if subtype:
        column = "subtype" if "subtype" in scores else "histology"
        wanted["of another subtype"] = (
            _where(scores, column, lambda text: fold(subtype) in fold(text)) | ~is_cancer
        )
    if genes:
        listed = set(map(fold, genes))
        by_gene, by_name = (
            _where(scores, column, lambda text: fold(text) in listed) for column in ("gene", "name")
        )
        wanted["of other genes"] = by_gene | by_name

    kept, left_out = pd.Series(True, index=scores.index), {}
    for reason, fits in wanted.items():
        if dropped := int((kept & ~fits).sum()):
            left_out[reason] = dropped
        kept &= fits
    if not kept.any():
        raise InputError(
            f"No row is left: {', '.join(f'{rows:,} are {why}' for why, rows in left_out.items())}"
        )
    return (scores[kept] if left_out else scores), left_out


def _where(scores: pd.DataFrame, column: str, fits: Callable[[str], bool]) -> pd.Series:
    if column not in scores:
        raise InputError(f"The scores have no {column} column to choose by")
    return scores[column].isin([text for text in scores[column].unique() if fits(text)])
