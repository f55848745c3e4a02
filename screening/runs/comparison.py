"""Which calls differ between two runs, and why."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from atlas.analysis.classifiers import SCORER_PREFIX
from screening.models import Result, ScreenRun
from screening.runs.files import INPUTS, Span, read_spans, read_whole
from screening.runs.inputs import AWAITED, SEVERAL_COMPARTMENTS

CORRECTION = "the correction over other proteins"
PARAMETERS = "parameters"
OTHER_ARMS = "a different comparison"
SOFTWARE = "a new version of Markerlens"
SCORER = "a new scorer"
SCORING_VERSION = "another version of the cohort’s scoring"
_COMPARED_COLUMNS = [
    *("protein_id", "core_id", "analysis_id", "review_id", "compartment"),
    *("status", "condition", "tissue", "patient"),
]
_ARMS = ("cohort", "cancer", "pair", "subtype")


@dataclass(frozen=True)
class CallChange:
    """`before` or `after` is empty where the protein is absent from that run."""

    protein_id: int
    gene: str
    name: str
    before: str
    after: str
    causes: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        """A new or lost candidate, or any other change."""
        if self.after == Result.Call.CANDIDATE:
            return "new"
        return "lost" if self.before == Result.Call.CANDIDATE else "changed"


def changed_calls(before: ScreenRun, after: ScreenRun) -> list[CallChange]:
    """New candidates first, then lost ones, each by rank. `with_causes` explains them."""
    changes = [
        CallChange(protein, gene, name, before=other or "", after=call)
        for protein, gene, name, call, other in _differing_calls(after, before)
    ]
    changes += [
        CallChange(protein, gene, name, before=call, after="")
        for protein, gene, name, call, other in _differing_calls(before, after)
        if other is None
    ]
    return sorted(changes, key=lambda change: ("new", "lost", "changed").index(change.kind))


def with_causes(changes: Sequence[CallChange], before: ScreenRun, after: ScreenRun) -> list[CallChange]:
    if _differ(before, after, *_ARMS):  # Then cores come and go without being added or withdrawn.
        return [replace(change, causes=(OTHER_ARMS,)) for change in changes]
    wanted = {change.protein_id for change in changes}
    old, new = (_inputs(read_spans(run, INPUTS, _spans(run, wanted))) for run in (before, after))
    found = _core_causes(old, new, before, after).groupby("protein_id")["cause"].unique().to_dict()
    settings = (PARAMETERS,) if _differ(before, after, "parameters") else ()
    same_software = before.provenance["software"] == after.provenance["software"]
    explained = []
    for change in changes:
        if not (change.before and change.after) and _differ(before, after, "genes"):
            causes: tuple[str, ...] = ("the watch list",)
        else:
            causes = (*found.get(str(change.protein_id), ()), *settings)
        # Other proteins affect a protein's q, and its P through the variance between slides.
        explained.append(replace(change, causes=causes or (CORRECTION if same_software else SOFTWARE,)))
    return explained


def summarise_changes(before: ScreenRun, after: ScreenRun) -> dict[str, Any]:
    """Calls by kind of change, and cores by what happened to them."""
    old, new = (_inputs(read_whole(run, INPUTS)) for run in (before, after))
    return {
        "previous": before.pk,
        "calls": dict(Counter(change.kind for change in changed_calls(before, after))),
        "cores": _core_causes(old, new, before, after).groupby("cause")["core_id"].nunique().to_dict(),
        "parameters": _differ(before, after, *_ARMS, "parameters"),
        "new_release": before.provenance["atlas_releases"] != after.provenance["atlas_releases"],
    }


def _differing_calls(run: ScreenRun, other: ScreenRun) -> QuerySet[Any, tuple[Any, ...]]:
    """The run's proteins that the other lacks or calls otherwise, with both calls."""
    twin = other.ranking().filter(protein=OuterRef("protein"))
    same_call = Exists(twin.filter(call=OuterRef("call")))
    rows = run.results.filter(~same_call, per_antibody=False).order_by("rank")
    return rows.values_list("protein", "gene", "name", "call", Subquery(twin.values("call")))


def _spans(run: ScreenRun, proteins: set[int]) -> list[Span]:
    rows = run.ranking().filter(protein__in=proteins)
    return [spans[INPUTS] for spans in rows.values_list("spans", flat=True)]


def _differ(before: ScreenRun, after: ScreenRun, *settings: str) -> bool:
    return any(before.question[name] != after.question[name] for name in settings)


def _inputs(text: bytes) -> pd.DataFrame:
    """A run of the first scorer has no compartments."""
    table = pd.read_csv(
        io.BytesIO(text), usecols=_COMPARED_COLUMNS.__contains__, dtype=object, na_filter=False
    )
    return table.reindex(columns=_COMPARED_COLUMNS, fill_value="")


def _classifiers_differ(before: ScreenRun, after: ScreenRun) -> bool:
    """A new built-in scorer is a cause of its own, and does not count here."""
    new_scorer = before.scorer != after.scorer
    old, new = (
        {
            used["id"]
            for used in run.provenance["classifiers"].values()
            if not (new_scorer and used["fingerprint"].startswith(SCORER_PREFIX))
        }
        for run in (before, after)
    )
    return old != new


def _core_causes(old: pd.DataFrame, new: pd.DataFrame, before: ScreenRun, after: ScreenRun) -> pd.DataFrame:
    """A row for each change to each core of each protein."""
    cores = old.merge(new, on=["protein_id", "core_id"], how="outer", suffixes=("_old", "_new")).fillna("")

    def differs(*columns: str) -> pd.Series:
        changed = [cores[f"{name}_old"] != cores[f"{name}_new"] for name in columns]
        return pd.concat(changed, axis=1).any(axis=1)

    was_there, is_there = (~cores[f"status_{side}"].isin(["", *AWAITED]) for side in ("old", "new"))
    both, is_listed = was_there & is_there, cores["status_new"] != ""
    new_scorer, new_version = (
        before.scorer != after.scorer,
        before.scoring_version_id != after.scoring_version_id,
    )
    same_scoring = not (new_scorer or new_version)
    was_mixed, is_mixed = (cores[f"status_{side}"] == SEVERAL_COMPARTMENTS for side in ("old", "new"))
    has_compartments = (cores["compartment_old"] != "") & (cores["compartment_new"] != "")
    moved = has_compartments & differs("compartment") | (was_mixed != is_mixed)
    analysed_again = differs("analysis_id") | differs("status") & ~differs("review_id") & ~moved
    causes = {
        "new images": ~was_there & is_there,
        "withdrawn images": was_there & ~is_listed,
        "a review": both & differs("review_id"),
        "a new classifier": both & _classifiers_differ(before, after),
        SCORER: was_there & is_listed & new_scorer,
        SCORING_VERSION: was_there & is_listed & new_version,
        "re-analysis": was_there & is_listed & analysed_again & same_scoring,
        "another compartment": both & moved & same_scoring,
        "a corrected patient or tissue": both & differs("condition", "tissue", "patient"),
    }
    return pd.concat(
        cores.loc[applies, ["protein_id", "core_id"]].assign(cause=cause) for cause, applies in causes.items()
    )
