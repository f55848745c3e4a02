"""The screen from end to end: cores to patients, tests, then calls and ranks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from atlas.catalog.vocabulary import RELIABILITIES
from atlas.files.columns import LEVEL_COLUMNS, LOCATION_COLUMNS
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.cores import usable_cores
from screening.statistics.default_method import combine_tests, compare_arms
from screening.statistics.inference import Groups, q_values
from screening.statistics.paper_method import paper_tests
from screening.statistics.parameters import CALLS, CANDIDATE_Q, FOUND, SUGGESTIVE_P, ScreenParameters
from screening.statistics.patients import (
    NORMAL_ONLY,
    Sample,
    assign_design,
    find_subgroups,
    patient_changes,
    patient_means,
    summarise_subgroups,
)

# As a share of an axis's range. A smaller change is described as "stays", unless it is significant.
MIN_DESCRIBED_CHANGE = 0.05

_PAPER_COLUMNS = [
    *("paper_p", "paper_expression_p", "paper_location_p"),
    *(f"paper_{column}" for column in LEVEL_COLUMNS + LOCATION_COLUMNS),
]
_SHARED_COLUMNS = [
    *("rank", "call", "p_value", "q_value"),
    *("expression_effect", "expression_p", "location_effect", "location_p"),
    *("normal_patients", "cancer_patients"),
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
    """A screen's tables, with a row per protein, antibody and patient. docs/report.md lists their columns.

    `left_out` counts unused cores by reason, and `family` the proteins that the q-values correct for.
    `slide_scatter` is the largest estimated SD between slides on each axis, in its units, where above zero.
    """

    results: pd.DataFrame
    antibodies: pd.DataFrame
    patients: pd.DataFrame
    left_out: dict[str, int]
    family: int
    slide_scatter: dict[str, float]


def screen_scores(
    scores: pd.DataFrame, parameters: ScreenParameters, *, triaged_genes: int = 0
) -> ScreenOutcome:
    """Compares cancer with normal tissue for each protein and each antibody.

    `scores` has a row per image, with the columns of `read_scores`. Effects are cancer minus normal, in
    levels (0 to 3) for expression and in nuclear share (0 to 1) for location.
    The default method tests patient means against a margin (McCarthy and Smyth 2009), and the `paper`
    method tests images against no change (Xue et al. 2020 and 2022).
    `triaged_genes` is the number of genes that triage chose these from. All of them count in the correction.
    """
    cores, assays, left_out = usable_cores(scores)
    patients = assign_design(patient_means(cores), parameters)
    preselected = triaged_genes > 2 * assays["protein"].nunique()
    samples = [Sample(patients, axis, len(assays), preselected=preselected) for axis in AXES]
    tests = {sample.axis.name: compare_arms(sample, parameters) for sample in samples}
    subgroups = pd.concat([find_subgroups(sample, parameters) for sample in samples])
    patients = patients.join(patient_changes(samples, parameters, patients.index))
    paired = assays.index.isin(patients.loc[patients["paired"], "assay"]) | (parameters.design == "paired")
    assays["design"] = np.where(paired, "paired", "unpaired")
    dropped = patients.loc[patients["not_counted"] == NORMAL_ONLY, "assay"]
    assays["in_both_arms"] = np.bincount(dropped, minlength=len(assays))
    assays["tested"] = np.logical_or.reduce([sample.tested for sample in samples])

    def tabulate(identities: pd.DataFrame, result_row: np.ndarray, family: int) -> pd.DataFrame:
        paper = paper_tests(cores, Groups(result_row[cores["assay"]], len(identities)))
        counts = _count_patients(patients, assays["tested"] | (parameters.method == "paper"), result_row)
        if parameters.method == "paper":
            evidence = paper.join(counts[["normal_patients", "cancer_patients"]].add_prefix("leading_"))
        else:
            evidence = combine_tests(tests, assays, result_row, parameters).join(paper[_PAPER_COLUMNS])
        parts = [identities, evidence, counts, summarise_subgroups(subgroups, result_row, len(identities))]
        return _call_and_rank(pd.concat(parts, axis=1), method=parameters.method, family=family)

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
            name: round(float(test["slide_sd"].max()), 3)
            for name, test in tests.items()
            if parameters.method != "paper" and test["slide_sd"].max() > 0
        },
    )


def _proteins(assays: pd.DataFrame) -> pd.DataFrame:
    """A row per gene, with the best of its antibodies' reliability grades."""
    grades = assays["reliability"].map({grade: index for index, grade in enumerate(reversed(RELIABILITIES))})
    ordered = assays.assign(ungraded=assays["reliability"] == "", grade=grades)
    proteins = (
        ordered.sort_values(["protein", "ungraded", "grade"]).drop_duplicates("protein").set_index("protein")
    )
    return proteins[["gene", "name", "reliability"]].assign(antibodies=assays.groupby("protein").size())


def _count_patients(patients: pd.DataFrame, tested: pd.Series, result_row: np.ndarray) -> pd.DataFrame:
    """Distinct patients and their cores in each arm, and the share with a large change.

    Antibodies that could not be tested count only if none could.
    """
    relevant = (tested | ~tested.groupby(result_row).transform("any")).to_numpy()
    counted = patients.loc[
        (patients["not_counted"] == "") & relevant[patients["assay"]],
        ["assay", "is_cancer", "person", "cores", "large_change", "expression_change", "location_change"],
    ]
    counted["row"] = result_row[counted["assay"]]
    counts = pd.DataFrame(index=np.unique(result_row))
    for arm, members in (("normal", ~counted["is_cancer"]), ("cancer", counted["is_cancer"])):
        by_result = counted[members].groupby("row")
        counts[f"{arm}_patients"] = by_result["person"].nunique()
        counts[f"{arm}_cores"] = by_result["cores"].sum()
    compared = counted.dropna(subset=["expression_change", "location_change"], how="all")
    share = (compared["large_change"] != "").groupby(compared["row"]).mean()
    return counts.fillna(0).astype(int).assign(large_change_share=share)


def _call_and_rank(table: pd.DataFrame, *, method: str, family: int) -> pd.DataFrame:
    """Adds `q_value`, `call`, `rank` and the description of each change, and sorts by rank."""
    p = table["p_value"].to_numpy()
    q = q_values(p, family=family)
    passed = [p < SUGGESTIVE_P] * 2 if method == "paper" else [q <= CANDIDATE_Q, p <= SUGGESTIVE_P]
    tier = np.select([*passed, ~np.isnan(p)], [0, 1, 2], 3)
    table = table.assign(q_value=q, call=np.array(CALLS)[tier])
    found = table["call"].isin(FOUND)
    _describe_changes(table, found, method)
    if method == "paper":
        order = np.lexsort([p, tier])
    else:
        # Findings rank by the interval's end that is nearest zero, and the rest by distance from normal.
        strength = table["effect_bound"].where(found, table["distance"]).round(9)
        order = np.lexsort([p, -strength, found & (table["agreement"] == "conflict"), tier])
    return table.iloc[order].assign(rank=np.arange(1, len(table) + 1)).reset_index(drop=True)


def _describe_changes(table: pd.DataFrame, found: pd.Series, method: str) -> None:
    """Adds each arm's class and mean, `type` (which axes changed) and `direction` (how, in words)."""
    changed, words = {}, {}
    for axis, noun in ((EXPRESSION, "level"), (LOCATION, "location")):
        for arm in ("normal", "cancer"):
            table[f"{arm}_{noun}"] = (
                table[f"{axis.name}_{arm}_class"].map(dict(enumerate(axis.classes))).fillna("")
            )
            table[f"{arm}_{axis.score}"] = table[f"{axis.name}_{arm}_mean"]
        leads = table["leading_axis"] == axis.name
        changed[axis.name] = found & (leads | (table[f"{axis.name}_p"] <= SUGGESTIVE_P))
        normal, cancer = table[f"normal_{noun}"], table[f"cancer_{noun}"]
        effect = table[f"{axis.name}_effect"]
        mixed = table["mixed_effect"] if axis is LOCATION and method != "paper" else effect * 0
        # The papers report any change of vote. Means need a test, as two close ones can round differently.
        moved = normal != cancer if method == "paper" else changed[axis.name]
        moved = moved | (np.maximum(effect.abs(), mixed.abs() / 2) >= MIN_DESCRIBED_CHANGE * axis.top)
        shown = changed[axis.name] | (leads & table["p_value"].notna())
        words[axis.name] = [
            _direction(axis, *change) if is_shown else ""
            for is_shown, *change in zip(shown, normal, cancer, effect, mixed, moved, strict=True)
        ]
    table["type"] = np.select(
        [changed[EXPRESSION.name] & changed[LOCATION.name], *changed.values()],
        ["both", *(axis.name for axis in AXES)],
        "",
    )
    table["direction"] = ["; ".join(filter(None, parts)) for parts in zip(*words.values(), strict=True)]


def _direction(axis: Axis, normal: str, cancer: str, effect: float, mixed: float, moved: bool) -> str:
    normal, cancer = axis.class_words(normal), axis.class_words(cancer)
    if not moved:
        return f"stays {normal}" if normal == cancer else f"stays between {normal} and {cancer}"
    if normal != cancer:
        return f"{normal} → {cancer}"
    if abs(mixed) > 4 * abs(effect):  # Mixed staining changed, but the nuclear share hardly did.
        return f"{'more' if mixed > 0 else 'less'} mixed" + ("" if normal == "mixed" else f", still {normal}")
    return f"{axis.rise if effect > 0 else axis.fall}, still {normal}"


def _cores_not_counted(patients: pd.DataFrame, rows: int, parameters: ScreenParameters) -> dict[str, int]:
    counts = patients.groupby("not_counted")["cores"].sum().drop("", errors="ignore").to_dict()
    repeats = rows - int(patients["cores"].sum())
    if repeats and parameters.method != "paper":
        counts["repeated row of an image, averaged with the first"] = repeats
    return counts


def _with_columns(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Gives both methods the same columns, leaving empty those that a method does not compute."""
    texts = {"agreement", "expression_antibody", "location_antibody"}.difference(table.columns)
    return table.assign(**dict.fromkeys(texts, "")).reindex(columns=columns)
