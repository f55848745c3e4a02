"""The screen from end to end."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from atlas.catalog.vocabulary import RELIABILITIES
from screening.scores.reading import LEVEL_COLUMNS, LOCATION_COLUMNS
from screening.statistics.arms import Groups
from screening.statistics.axes import AXES
from screening.statistics.calls import call_and_rank
from screening.statistics.combination import combine_tests
from screening.statistics.comparison import compare_arms
from screening.statistics.cores import usable_cores
from screening.statistics.paper import paper_tests
from screening.statistics.parameters import ScreenParameters
from screening.statistics.patients import NORMAL_ONLY, assign_design, patient_means
from screening.statistics.sample import Sample
from screening.statistics.subgroups import find_subgroups, patient_changes, summarise_subgroups

_PAPER_COLUMNS = [
    *("paper_p", "paper_expression_p", "paper_location_p"),
    *(f"paper_{column}" for column in LEVEL_COLUMNS + LOCATION_COLUMNS),
]
_SHARED_COLUMNS = [
    *("rank", "call", "p_value", "q_value"),
    *(
        "expression_effect",
        "expression_p",
        "location_effect",
        "location_p",
        "normal_patients",
        "cancer_patients",
    ),
    *("type", "direction", "changed_share", "large_change_share", "subgroup", "subgroup_share"),
    *("reliability", "design", "reason"),
    *("expression_low", "expression_high", "expression_detectable"),
    *("location_low", "location_high", "location_detectable", "mixed_effect"),
    *("normal_level", "cancer_level", "normal_level_score", "cancer_level_score"),
    *("normal_location", "cancer_location", "normal_nuclear_share", "cancer_nuclear_share"),
    *("normal_cores", "cancer_cores", "leading_normal_patients", "leading_cancer_patients"),
    *_PAPER_COLUMNS,
]
RESULT_COLUMNS = [
    *("gene", "name"),
    *_SHARED_COLUMNS,
    *("antibodies", "agreement", "expression_antibody", "location_antibody"),
]
ANTIBODY_COLUMNS = ["gene", "name", "antibody", *_SHARED_COLUMNS]
PATIENT_COLUMNS = [
    *("gene", "name", "antibody", "condition", "patient", "cores", "level_score", "nuclear_share"),
    *("expression_change", "location_change", "large_change", "images", "not_counted"),
]


@dataclass(frozen=True)
class ScreenOutcome:
    """`left_out` counts cores by reason. `family` is the number of proteins that the q-values allow for.

    `slide_scatter` is the largest estimated SD between slides on each axis, where it is above zero.
    """

    results: pd.DataFrame
    antibodies: pd.DataFrame
    patients: pd.DataFrame
    left_out: dict[str, int]
    family: int = 0
    slide_scatter: dict[str, float] = field(default_factory=dict)


def screen_scores(
    scores: pd.DataFrame, parameters: ScreenParameters, *, triaged_genes: int = 0
) -> ScreenOutcome:
    """Compares cancer with normal for each protein and antibody of a table like that of `read_scores`.

    `triaged_genes` is the number of genes that triage chose these from. All of them count in the correction.
    """
    cores, assays, left_out = usable_cores(scores)
    patients = assign_design(patient_means(cores), parameters)
    selected = triaged_genes > 2 * assays["protein"].nunique()
    samples = [Sample(patients, axis, len(assays), selected=selected) for axis in AXES]
    tests = {sample.axis.name: compare_arms(sample, parameters) for sample in samples}
    subgroups = pd.concat([find_subgroups(sample, parameters) for sample in samples])
    patients = patients.join(patient_changes(samples, parameters, patients.index))
    paired = assays.index.isin(patients.loc[patients["paired"], "assay"]) | (parameters.design == "paired")
    assays["design"] = np.where(paired, "paired", "unpaired")
    dropped = patients.loc[patients["not_counted"] == NORMAL_ONLY, "assay"]
    assays["in_both_arms"] = np.bincount(dropped, minlength=len(assays))
    assays["tested"] = np.logical_or.reduce([sample.tested for sample in samples])

    def tabulate(identities: pd.DataFrame, owners: np.ndarray, family: int) -> pd.DataFrame:
        paper = paper_tests(cores, Groups(owners[cores["assay"]], len(identities)))
        counts = _count_patients(patients, assays["tested"] | (parameters.method == "paper"), owners)
        if parameters.method == "paper":
            evidence = paper.join(counts[["normal_patients", "cancer_patients"]].add_prefix("leading_"))
        else:
            evidence = combine_tests(tests, assays, owners, parameters).join(paper[_PAPER_COLUMNS])
        parts = [identities, evidence, counts, summarise_subgroups(subgroups, owners, len(identities))]
        return call_and_rank(pd.concat(parts, axis=1), method=parameters.method, family=family)

    proteins = _proteins(assays)
    results = tabulate(proteins, assays["protein"].to_numpy(), triaged_genes)
    antibodies = tabulate(
        assays[["gene", "name", "antibody", "reliability"]],
        np.arange(len(assays)),
        triaged_genes and triaged_genes + len(assays) - len(proteins),
    )
    left_out |= _cores_not_counted(patients, len(cores), parameters)
    patients = patients.join(assays[["gene", "name", "antibody"]], on="assay")
    patients["condition"] = np.where(patients["is_cancer"], "cancer", "normal")
    return ScreenOutcome(
        results=_with_columns(results, RESULT_COLUMNS),
        antibodies=_with_columns(antibodies, ANTIBODY_COLUMNS),
        patients=patients[PATIENT_COLUMNS],
        left_out=left_out,
        family=max(triaged_genes, int(results["p_value"].count())),
        slide_scatter={
            name: round(float(test["slides"].max()), 3)
            for name, test in tests.items()
            if parameters.method != "paper" and test["slides"].max() > 0
        },
    )


def _proteins(assays: pd.DataFrame) -> pd.DataFrame:
    """A row per gene, with the best of its antibodies' reliability grades."""
    grades = assays["reliability"].map({grade: place for place, grade in enumerate(reversed(RELIABILITIES))})
    ordered = assays.assign(ungraded=assays["reliability"] == "", grade=grades)
    proteins = (
        ordered.sort_values(["protein", "ungraded", "grade"]).drop_duplicates("protein").set_index("protein")
    )
    return proteins[["gene", "name", "reliability"]].assign(antibodies=assays.groupby("protein").size())


def _count_patients(patients: pd.DataFrame, tested: pd.Series, owners: np.ndarray) -> pd.DataFrame:
    """Distinct patients and their cores in each arm, and the share with a large change.

    Antibodies that could not be tested count only if none could.
    """
    relevant = (tested | ~tested.groupby(owners).transform("any")).to_numpy()
    counted = patients.loc[
        (patients["not_counted"] == "") & relevant[patients["assay"]],
        ["assay", "is_cancer", "person", "cores", "large_change", "expression_change", "location_change"],
    ]
    counted["owner"] = owners[counted["assay"]]
    counts = pd.DataFrame(index=np.unique(owners))
    for arm, members in (("normal", ~counted["is_cancer"]), ("cancer", counted["is_cancer"])):
        by_owner = counted[members].groupby("owner")
        counts[f"{arm}_patients"] = by_owner["person"].nunique()
        counts[f"{arm}_cores"] = by_owner["cores"].sum()
    compared = counted.dropna(subset=["expression_change", "location_change"], how="all")
    share = (compared["large_change"] != "").groupby(compared["owner"]).mean()
    return counts.fillna(0).astype(int).assign(large_change_share=share)


def _cores_not_counted(patients: pd.DataFrame, rows: int, parameters: ScreenParameters) -> dict[str, int]:
    counts = patients.groupby("not_counted")["cores"].sum().drop("", errors="ignore").to_dict()
    repeats = rows - int(patients["cores"].sum())
    if repeats and parameters.method != "paper":
        counts["repeated row of an image, averaged with the first"] = repeats
    return counts


def _with_columns(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Both methods give the same columns; those that one does not fill are empty."""
    texts = [
        column for column in ("agreement", "expression_antibody", "location_antibody") if column not in table
    ]
    return table.assign(**dict.fromkeys(texts, "")).reindex(columns=columns)
