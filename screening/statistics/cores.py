"""Selects the rows of a score table that the screen uses, and sorts them so that row order has no effect."""

from typing import Any

import numpy as np
import pandas as pd

from atlas.catalog.vocabulary import reliability_term
from atlas.errors import InputError
from atlas.files.columns import NUMBER_COLUMNS
from imaging.quality import EXCLUDED_CORE_FLAGS, first_flag
from screening.scores.reading import TEXT_COLUMNS

QUALITY = "quality: "
"""Starts the reason for leaving out a core that has a quality flag."""
_OPTIONAL_COLUMNS = ["reliability", "status", "flags", "cohort", "classifier", "tissue"]


def nuclear_share(scores: Any) -> Any:
    """Location from 0 (cytoplasmic) to 1 (nuclear), for a table of cores or one core's mapping."""
    return scores["p_nuclear"] + scores["p_both"] / 2


def usable_cores(scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, int]]:
    """Returns the usable cores, the assays, and the number of rows left out for each reason.

    An assay is one antibody of one gene, and keeps its row even if it has no usable core. The integer columns
    `assay`, `protein`, `person` and `image_code` number the sorted assays, genes, patients and images.
    """
    scores = scores.reset_index(drop=True)
    texts = scores.reindex(columns=TEXT_COLUMNS + _OPTIONAL_COLUMNS, fill_value="").fillna("").astype(str)
    cores = scores.reindex(columns=NUMBER_COLUMNS).astype(float)
    cores["nuclear_share"] = nuclear_share(cores)
    cores["protein"] = _codes(texts["gene"])
    antibody = _codes(texts["antibody"])
    cores["assay"] = _codes(cores["protein"] * (antibody.max(initial=0) + 1) + antibody)
    cores["is_cancer"] = texts["condition"] == "cancer"
    cores["person"] = _codes(texts["patient"])
    cores["image_code"] = _codes(texts["image"])
    cores[["patient", "image"]] = texts[["patient", "image"]]

    reasons = _reasons_to_leave_out(texts, cores)
    counted = reasons == ""
    _refuse_mixtures(texts[counted], cores.loc[counted, "protein"])
    order = ["assay", "is_cancer", "person", "image_code", *NUMBER_COLUMNS]
    kept = cores[counted]
    kept = kept.iloc[np.lexsort([kept[column].to_numpy() for column in reversed(order)])]
    left_out: dict[Any, int] = reasons[~counted].value_counts().sort_index().to_dict()
    return kept.reset_index(drop=True), _assays(texts, cores), left_out


def _codes(column: pd.Series) -> np.ndarray:
    """Each value's index among the sorted distinct values. Python sorts text faster than pandas does."""
    codes, distinct = pd.factorize(column)
    order = sorted(range(len(distinct)), key=distinct.tolist().__getitem__)
    return np.argsort(order)[codes]


def _assays(texts: pd.DataFrame, cores: pd.DataFrame) -> pd.DataFrame:
    described = texts[["gene", "name", "antibody", "reliability"]].join(cores[["protein", "assay"]])
    described = described.drop_duplicates(["assay", "name", "reliability"])
    assays = described.drop_duplicates("assay").set_index("assay").sort_index()
    for column, key in (("name", "protein"), ("reliability", "assay")):
        given = described[described[column] != ""].sort_values(column).drop_duplicates(key).set_index(key)
        assays[column] = given[column].reindex(assays.reset_index()[key]).fillna("").to_numpy()
    assays["name"] = assays["name"].mask(assays["name"] == "", assays["gene"])
    assays["reliability"] = assays["reliability"].map(reliability_term).astype(str)
    return assays


def _reasons_to_leave_out(texts: pd.DataFrame, cores: pd.DataFrame) -> pd.Series:
    """The reason for each unusable row, and "" for the others."""
    reasons = quality_reasons(texts)
    for reason, applies in {
        "no score": cores["level_score"].isna() & cores["nuclear_share"].isna(),
        "no patient id": texts["patient"] == "",
        "neither normal nor cancer": ~texts["condition"].isin(["normal", "cancer"]),
    }.items():
        reasons = reasons.mask(applies & (reasons == ""), reason)
    return reasons


def quality_reasons(scores: pd.DataFrame) -> pd.Series:
    """Why each row's `status` or `flags` keep it out of the test, and "" where they do not."""
    texts = scores.reindex(columns=["status", "flags"], fill_value="").fillna("").astype(str)
    status = texts["status"].map({text: _status_reason(text) for text in texts["status"].unique()})
    flags = texts["flags"].map({text: _flag_reason(text) for text in texts["flags"].unique()})
    # A core with almost no target cells is unusable, and its flag says why.
    return status.mask(status.isin(["", "status unusable"]) & (flags != ""), flags).astype(str)


def _status_reason(status: str) -> str:
    return "" if status.lower() in ("", "ok") else f"status {status.lower()}"


def _flag_reason(flags: str) -> str:
    flag = first_flag(flags, EXCLUDED_CORE_FLAGS)
    return f"{QUALITY}{flag.explanation}" if flag else ""


def _refuse_mixtures(texts: pd.DataFrame, protein: pd.Series) -> None:
    cohorts = _distinct(texts["cohort"])
    if len(cohorts) > 1:
        raise InputError(
            f"The scores mix cohorts ({', '.join(cohorts)}). Patient ids and staining belong to a cohort, "
            "so screen one at a time"
        )
    cancers = texts.loc[texts["condition"] == "cancer", "tissue"]
    for what, column in (("classifiers", texts["classifier"]), ("cancer types", cancers[cancers != ""])):
        if len(_distinct(column)) < 2:
            continue
        mixed = column.str.casefold().groupby(protein).transform("nunique") > 1
        if mixed.any():
            genes = texts.loc[column.index, "gene"]
            gene = genes[mixed].min()
            names = ", ".join(_distinct(column[genes == gene]))
            raise InputError(f"The scores of {gene} mix {what} ({names}). One comparison takes only one")


def _distinct(column: pd.Series) -> list[str]:
    return list({text.casefold(): text or "unnamed" for text in sorted(column.unique())}.values())
